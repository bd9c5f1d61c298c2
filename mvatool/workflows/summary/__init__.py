"""Everything that a run has to tell, as the JSON of summary.json.

The terminal's tables, the plots and the page are all made from that alone. So they agree, and what
is left out here, such as blinded data, can appear nowhere.
"""
