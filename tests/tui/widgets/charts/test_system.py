from types import SimpleNamespace

import pynvml
from textual.app import App

from tests.tui.widgets.charts.test_board import shown, until
from tx_tui.engine.machine import system
from tx_tui.engine.machine.system import Load, usable_memory
from tx_tui.tui.widgets.dashboard import system as widget

GIB = 2**30


def test_gpus_are_summed_up_even_if_one_hides_its_load(monkeypatch):
    def utilization(gpu):
        if gpu == "partitioned":
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return SimpleNamespace(gpu=70)

    memory = SimpleNamespace(used=6 * GIB, total=40 * GIB)
    monkeypatch.setattr(system, "_gpus", lambda: ["whole", "partitioned"])
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUtilizationRates", utilization)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", lambda gpu: memory)
    text = widget.describe(Load(0.93, 2 * GIB, 8 * GIB), system.gpu_loads())
    assert text == "CPU 93%  RAM 2.0/8G  2 GPUs 70% 12/80G"


async def test_figures_show_only_while_active(monkeypatch):
    monkeypatch.setattr(widget, "_SECONDS", 0.05)
    app, figures = App(), widget.SystemFigures()
    async with app.run_test():
        await app.mount(figures)
        figures.active = True
        await until(lambda: f"/{usable_memory().total / GIB:.0f}G" in shown(app))
        figures.active = False
        await until(lambda: not shown(app).strip())
