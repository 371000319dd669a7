"""Counterfactual explanations for graph classifiers whose data changes over time."""
