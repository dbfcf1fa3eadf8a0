"""Tables of the guarantees of training, and of their audits."""

import math

from analysis.guarantees import AUDIT, caveats, epsilon_note, refuted, worst_seeds
from analysis.names import quantity, value_name
from analysis.results import Results
from analysis.tables.table import Table, by_group, epsilon_cells


def epsilons(results: Results) -> Table:
    worst = worst_seeds(results).dropna(subset="dp_epsilon")
    columns = {
        "Target ε": worst["target"].map(value_name),
        "ε against\nthis attacker": epsilon_cells(results, worst["attacker_epsilon"]),
        "ε against a\npassive server": epsilon_cells(results, worst["server_epsilon"]),
        "ε if each update\nis seen alone": epsilon_cells(results, worst["dp_epsilon"]),
        "Most membership\nAUC that it allows": worst["member_auc_bound"].map(quantity),
        "δ": worst["dp_delta"].map(value_name),
        "Adjacency": worst["adjacency"],
        "Noise": worst["dp_noise"].dropna().map("{:.3g}".format),
    }
    remarks = [epsilon_note(results), *caveats(results)]
    return by_group(results, "Differential privacy of training", columns, *remarks, attacker=True)


def audits(results: Results) -> Table:
    worst = worst_seeds(results).dropna(subset=AUDIT[0])
    audited = results.of_groups(worst.index)
    verdicts = refuted(results).map({True: "REFUTED", False: "not refuted"})
    columns = {
        "Claimed ε": epsilon_cells(audited, worst["attacker_epsilon"]),
        "Audit, if\nGaussian": worst[AUDIT[0]].map(_lower_bound),
        "Audit, any\nmechanism": worst[AUDIT[1]].map(_lower_bound),
        "Canaries": worst["audit_trials"].map(value_name),
        "Adjacency": worst["adjacency"],
        "Verdict": verdicts.astype(object).reindex(worst.index, fill_value="no claim"),
    }
    return by_group(
        results,
        "Audit of the guarantee",
        columns,
        "Lower bounds on ε, each at 95% confidence in one run: the largest over the seeds. The "
        "first assumes a Gaussian mechanism. The second does not, and stays below the logarithm "
        "of the number of canaries. An audit can refute a claim, but never prove one.",
        *caveats(audited),
        attacker=True,
    )


def _lower_bound(epsilon: float) -> str:
    return f"{math.floor(100 * epsilon) / 100:,.2f}"
