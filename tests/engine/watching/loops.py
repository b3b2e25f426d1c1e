"""A small training loop of somebody's own, and what a viewer would see of it."""

import torch
from torch import nn

from tx_tui.engine.logs.formats.run_events import RunEvents
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.store.collection import find_run


def regression(seed=0):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.2), nn.Linear(8, 1))
    return model, torch.optim.SGD(model.parameters(), lr=0.1)


def step_once(model, optimizer):
    inputs = torch.randn(16, 4)
    loss = (model(inputs) - inputs[:, :1]).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss


def history_of(name, profile=False):
    run = find_run(name)
    history = History(name, RunEvents(run.profile_path if profile else run.events_path))
    history.load()
    return history


def logged(name, metric):
    series = history_of(name).series[metric]
    return dict(zip(series.steps.tolist(), series.values.tolist(), strict=True))
