"""One engine's time with a run, from preparing the data to letting go of the lease."""

import errno
import shutil
import threading
import traceback
from contextlib import suppress

from tx_tui.corpora.atomic import FOLDER_MODE, PARTIAL_SUFFIX, partial_path, write_atomically
from tx_tui.corpora.errors import Cancelled, UserError
from tx_tui.corpora.printable import printable
from tx_tui.engine.runs.control import Control
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.journal import Journal, Replaced
from tx_tui.engine.runs.lease import SILENT_SECONDS, Lease


class Session:
    def __init__(self, run: RunFolder, lease: Lease) -> None:
        self._run = run
        self._lease = lease
        self._journal = Journal(run, lease)
        self.control = Control(run.mailbox, paused=self._journal.status.state == "paused")
        self.handed_over = False
        """The work ended for a handover: the run is still live, and the lease still held."""

    def run(self) -> None:
        """Never raises: a failure goes into the run's status, and its traceback into the log."""
        ended = threading.Event()
        threading.Thread(target=self._beat, args=(ended,), name="heartbeat", daemon=True).start()
        try:
            with suppress(Cancelled):
                self._work()
            status = self._journal.status
            if status.state != "finished" and self.control.handover and not self.control.stop:
                status.state = "paused" if self.control.paused else "preparing"
                self._journal.working_on("Moving to a process of its own")
                self.handed_over = True
            else:
                self._journal.end("finished" if status.state == "finished" else "stopped")
        except Replaced:
            pass
        except Exception as error:
            self._fail(error)
        finally:
            ended.set()
            if not self.handed_over:
                self._lease.release()

    def _beat(self, ended: threading.Event) -> None:
        while not ended.wait(SILENT_SECONDS / 12):
            self._lease.beat()

    def _progress(self, what: str, done: int, total: int) -> None:
        self.control.listen()
        if self.control.leaving:
            raise Cancelled
        self._journal.working_on(what, done, total)

    def _work(self) -> None:
        self._clear_leftovers()
        self._journal.begin()
        config = self._run.config()
        if not self._run.corpus_dir.is_dir():
            if config.device not in ("auto", "cpu"):  # refused now, not after a long preparation
                self._progress("Loading PyTorch", 0, 0)
                from tx_tui.engine.training.device import choose_hardware

                choose_hardware(config.device, config.precision)
            self._progress("Preparing the data", 0, 0)
            from tx_tui.corpora.prepare import prepare
            from tx_tui.engine.config.presets import task_info

            prepared = prepare(config.data, task_info(config.task).kind, self._progress)
            # The run keeps its own copy, so no later change to the source or cache can reach it.
            copy = partial_path(self._run.corpus_dir)
            copy.mkdir(FOLDER_MODE)
            for file in prepared.folder.iterdir():
                write_atomically(copy / file.name, file.read_bytes(), durable=True)
            copy.rename(self._run.corpus_dir)

        self._progress("Loading PyTorch", 0, 0)
        from tx_tui.engine.training.start import train

        train(config, self._journal, self.control, self._progress)

    def _clear_leftovers(self) -> None:
        """What a killed engine was in the middle of writing."""
        for folder in self._run.path, self._run.checkpoints_dir:
            for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path, ignore_errors=True)
                else:
                    path.unlink(missing_ok=True)

    def _fail(self, error: Exception) -> None:
        if isinstance(error, UserError):
            cause = str(error)
        elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause = "The disk is full. Free some space, then resume the run."
        elif isinstance(error, OSError):
            where = f" ({error.filename})" if error.filename else ""
            cause = f"{error.strerror or error}{where}. Mend that, then resume the run."
        else:
            first_line = str(error).strip().partition("\n")[0][:300]
            cause = f"{type(error).__name__}: {first_line}. {self._run.log_path} has the details."
        self._journal.end("failed", printable(cause))
        with suppress(OSError), self._run.log_path.open("a", encoding="utf-8") as log:
            # A user error's chain may quote a URL or a header, with a secret in it.
            print(cause if isinstance(error, UserError) else traceback.format_exc(), file=log)
