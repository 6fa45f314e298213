"""Neural-GC's VAR demo with its own settings, for neural_speed.py. It needs PyTorch.

neural_gc_demo.py FOLDER STEPS OUTPUT.npz
"""

import sys
import time

import numpy as np
import torch

folder, steps, output = sys.argv[1], int(sys.argv[2]), sys.argv[3]
sys.path.insert(0, folder)
from models.cmlp import cMLP, train_model_ista  # noqa: E402
from synthetic import simulate_var  # noqa: E402

CHECK_EVERY = 100

torch.manual_seed(0)
values, _, truth = simulate_var(p=10, T=1000, lag=3)
series = torch.tensor(values[None], dtype=torch.float32)
model = cMLP(10, lag=5, hidden=[100])
wall, cpu = time.perf_counter(), time.process_time()
losses = train_model_ista(
    model, series, lam=0.002, lam_ridge=0.01, lr=0.05, penalty="H",
    max_iter=steps, check_every=CHECK_EVERY, verbose=0,
)  # fmt: skip
seconds = time.perf_counter() - wall, time.process_time() - cpu
# That project stores effects down the rows.
weights = model.GC(threshold=False).detach().numpy().T
taken = CHECK_EVERY * len(losses)
np.savez(output, values=values, truth=truth.T, weights=weights, seconds=seconds, steps=taken)
