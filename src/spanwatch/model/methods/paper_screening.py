from spanwatch.model.methods.guard import usable_features as usable_features
