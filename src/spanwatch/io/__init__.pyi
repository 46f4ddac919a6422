from .entry import Entry as Entry
from .gathering import gather as gather
from .reading import read as read
from .reading import read_feature_table as read_feature_table
from .toml import read_toml as read_toml
from .writing import atomic as atomic
