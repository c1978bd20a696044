"""The scenario schema, the ecology, Gymnasium environments and scripted foragers."""
