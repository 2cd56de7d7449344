"""Nsight Compute's counters for the small workloads."""

import csv

from tests.hardware import card, workloads

METRICS = {
    **{f"{op}_requests": f"l1tex__t_requests_pipe_lsu_mem_global_op_{op}" for op in ("ld", "st", "atom", "red")},
    **{f"{op}_sectors": f"l1tex__t_sectors_pipe_lsu_mem_global_op_{op}" for op in ("ld", "st", "atom", "red")},
    **{f"shared_{op}_requests": f"smsp__inst_executed_op_shared_{op}" for op in ("ld", "st", "atom")},
    **{f"shared_{op}_passes": f"l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{op}" for op in ("ld", "st", "atom")},
    **{f"shared_{op}_conflicts": f"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{op}" for op in ("ld", "st")},
    **{op: f"smsp__sass_thread_inst_executed_op_{op}_pred_on" for op in ("fadd", "fmul", "ffma", "dadd", "dmul", "dfma")},
    "branches": "smsp__sass_branch_targets",
    "divergent_branches": "smsp__sass_branch_targets_threads_divergent",
    "instructions": "smsp__inst_executed",
}  # fmt: skip


def jobs():
    return list(workloads.jobs(is_large=False))


def record(keep):
    listed, metrics = jobs(), ",".join(f"{name}.sum" for name in METRICS.values())
    flags = ["--clock-control", "none", "--cache-control", "none", "--csv", "--page", "raw", "--print-units", "base"]
    _, printed = card.run(listed, ["ncu", *flags, "--metrics", metrics])
    keep("ncu", printed)
    _units, *table = csv.DictReader(row for row in printed.splitlines() if row.startswith('"'))
    rows = []
    for job, row in zip(listed, table, strict=True):
        counts = {key: int(float(row[f"{name}.sum"].replace(",", ""))) for key, name in METRICS.items()}
        rows.append(dict(name=job.name, digest=job.digest, **{key: count for key, count in counts.items() if count}))
    return rows, None
