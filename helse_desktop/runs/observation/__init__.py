"""What a run really did. The supervisor's rows arrive in `recorder`, which makes them the result's `observed`.

`places` names a box's paths as the person knows them, `surprises` sets what was seen beside the audit, and `misses`
finds what the code looked for that the person has and the box lacks.
"""
