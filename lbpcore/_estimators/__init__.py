"""scikit-learn estimators, and model files."""
