"""The one table reader: delimited text, sheets and data frames, as recordings, logs or manifests."""
