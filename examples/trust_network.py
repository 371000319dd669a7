"""Why does a trader's neighbourhood look risky? `python examples/trust_network.py RATINGS.csv`

The file has rows of source, target, rating and time, as SNAP's soc-sign-bitcoinotc.csv does.
"""

import sys

from dygrace_ray import Explainer, read_events


def risk(graphs):
    """Stands in for your model: a neighbourhood is risky if its ratings average under 1."""
    return ["risky" if graph.size("weight") < graph.size() else "sound" for graph in graphs]


years = read_events(sys.argv[1], "source,target,weight,time", period="year", start="2011", directed=True)
explainer = Explainer(risk, k=3).fit(years)
print(explainer.drift_[["snapshot", "graphs", "finding", "action", "oracle_calls", "agreement"]])

rows = explainer.explain()  # of the last year
nearest = rows[rows.graph_class == "risky"].nsmallest(1, "distance").iloc[0]
print(
    f"Trader {nearest.graph_id} is {nearest.distance} edits from {nearest.counterfactual_id}, who is sound:"
)
for edit in explainer.script(nearest.graph_id, nearest.counterfactual_id).edits:
    print(" ", edit.op, edit.source, edit.target, edit.weight)
