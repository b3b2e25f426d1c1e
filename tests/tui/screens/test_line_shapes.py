import pytest

from tests.tui.driving import using, watching
from tx_tui.engine.logs.finding.discover import open_histories
from tx_tui.engine.runs.status import Status
from tx_tui.engine.watching.script_runs import claim_script, script_config

TEXT = "".join(f"step {n} loss {n}.5\n[/b] we got 0.{n} of them right\n" for n in (1, 2, 3))


def of_a_file(folder):
    (path := folder / "train.log").write_text(TEXT)
    return using(histories=open_histories([str(path)]))


def of_a_script(_):
    run, _ = claim_script(script_config(["python", "train.py"]), "mine", "mine")
    run.write_status(Status(state="training", step=3))
    run.output_path.write_text(TEXT)
    return watching(run)


@pytest.mark.parametrize("app", [of_a_file, of_a_script])
async def test_unread_lines_are_named_and_the_palette_lists_all_shapes(app, tmp_path):
    async with app(tmp_path) as user:
        await user.sees("Not read (Ctrl+P: Printed lines)", "[/b] we got # of them right")
        await user.command("Printed lines")
        await user.sees("3× step # loss #", "loss; at its step", "though its numbers change")
        await user.press("escape")
        await user.no_longer_sees("at its step")
