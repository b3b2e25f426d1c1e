"""One engine's time with a run, from preparing the data to letting go of the lease."""

import errno
import os
import shutil
import tempfile
import threading
import traceback
from contextlib import ExitStack, suppress
from pathlib import Path

from tx_tui.corpora.common import atomic
from tx_tui.corpora.common.home import cache_dir
from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import Cancelled, UserError
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.logs.checkup import keep_warnings
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox.control import Control
from tx_tui.engine.runs.journal import Journal, Replaced
from tx_tui.engine.runs.lease import SILENT_SECONDS, Lease
from tx_tui.engine.runs.machine_log import log_machine

_LOST = "Its folder was deleted, moved to another disk, or taken over by another engine."


class Session:
    def __init__(self, run: RunFolder, lease: Lease) -> None:
        self._lease = lease
        self.journal = Journal(run, lease)
        """The run's journal.

        Its `run` and `status` stay true even if the folder is lost or read-only.
        """
        self.control = Control(run.mailbox, paused=self.journal.status.state == "paused")
        self.handed_over = False
        """Whether the work ended for a handover, with the run live and the lease held."""

    def run(self) -> None:
        """Does the work, and never raises.

        A failure goes into the run's status, and its traceback into the log.
        """
        ended = threading.Event()
        threading.Thread(target=self._beat, args=(ended,), name="heartbeat", daemon=True).start()
        log_machine(self.journal, ended)
        with ExitStack() as stack:
            try:
                stack.enter_context(self._lease.tracked())
                with suppress(Cancelled):
                    self._work()
                self._end()
            except Exception as error:
                self._fail(error)
            finally:
                ended.set()
                if not self.handed_over:
                    self._lease.release()

    def _end(self) -> None:
        journal, control = self.journal, self.control
        journal.check_lease()
        if not control.handover:
            keep_warnings(journal.run, journal.status)
        if journal.status.state == "finished":
            journal.end("finished")
        elif journal.moved:
            journal.end("stopped", _moved_to(journal.run))
        elif control.handover and not control.stop:
            journal.status.state = "paused" if control.paused else "preparing"
            journal.working_on("Moving to a process of its own")
            self.handed_over = True
        else:
            journal.end("stopped")

    def _beat(self, ended: threading.Event) -> None:
        while not ended.wait(SILENT_SECONDS / 12):
            self._lease.beat()

    def _progress(self, what: str, done: int, total: int) -> None:
        self.journal.take_commands(self.control)
        if self.control.leaving:
            raise Cancelled
        self.journal.working_on(what, done, total)

    def _work(self) -> None:
        self.journal.write(_clear_leftovers)
        self.journal.begin()
        config = self.journal.run.config()
        if not self.journal.run.corpus_dir.is_dir():
            if config.device not in ("auto", "cpu"):  # refused now, not after a long preparation
                self._progress("Loading PyTorch", 0, 0)
                from tx_tui.engine.training.device import choose_hardware

                choose_hardware(config.device, config.precision)
            self._progress("Preparing the data", 0, 0)
            config = self._prepare(config)

        self._progress("Loading PyTorch", 0, 0)
        from tx_tui.engine.training.start import train

        train(config, self.journal, self.control, self._progress)

    def _prepare(self, config: RunConfig) -> RunConfig:
        if config.init_from:
            from tx_tui.engine.hosting.init_from import copy_origin

            # Not among the system's temporary files, which may have no room for a model.
            cache_dir().mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cache_dir()) as folder:
                config = copy_origin(config, self.journal, Path(folder), self._progress)
                self.journal.write(lambda run: _copy_corpus(Path(folder), run))
            return config
        from tx_tui.corpora.prepare import prepare
        from tx_tui.engine.config.presets import task_info

        prepared = prepare(config.data, task_info(config.task).kind, self._progress)
        self.journal.write(lambda run: _copy_corpus(prepared.folder, run))
        return config

    def _fail(self, error: Exception) -> None:
        journal = self.journal
        try:
            with suppress(OSError):
                journal.check_lease()
        except Replaced:
            journal.end("interrupted", _LOST)  # known only to this process
            return
        keep_warnings(journal.run, journal.status)
        if journal.moved and not journal.status.diverged:
            journal.end("interrupted", _moved_to(journal.run))
        else:
            journal.end("failed", printable(_cause(error, journal.run)))
        # A user error's chain may quote a URL or a header, with a secret in it.
        details = str(error) if isinstance(error, UserError) else traceback.format_exc()
        entry = f"{details}\n".encode(errors="backslashreplace")
        with suppress(OSError, Replaced):
            journal.write(lambda run: atomic.append(run.log_path, entry))


def _copy_corpus(source: Path, run: RunFolder) -> None:
    """Copies the corpus into the run, where no later change to source or cache can reach it."""
    with atomic.drafting(run.corpus_dir) as copy:
        copy.mkdir(atomic.FOLDER_MODE)
        for file in source.iterdir():
            (copy / file.name).touch(atomic.FILE_MODE)
            with file.open("rb") as original, (copy / file.name).open("wb") as written:
                shutil.copyfileobj(original, written)  # LoRA's base can be as large as the memory
                written.flush()
                os.fsync(written.fileno())
        copy.rename(run.corpus_dir)


def _clear_leftovers(run: RunFolder) -> None:
    """Removes the partial files that a killed engine left behind."""
    for folder in run.path, run.checkpoints_dir, *run.attempts_dir.glob("*"):
        for path in folder.glob(f".*{atomic.PARTIAL_SUFFIX}"):
            atomic.discard(path)


def _moved_to(run: RunFolder) -> str:
    return printable(f"Its folder was moved to {run.path}, so it stopped. Resume it there.")


def _cause(error: Exception, run: RunFolder) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Free some space, then resume the run."
    if isinstance(error, OSError):
        where = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror or error}{where}. Mend that, then resume the run."
    first_line = str(error).strip().partition("\n")[0][:300]
    return f"{type(error).__name__}: {first_line}. {run.log_path} has the details."
