"""Builds one environment with uv."""

import asyncio
import contextlib
import importlib.metadata
import os
import re
import shutil
import signal
import sys
import tempfile
import zipfile
from collections import deque
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.requirements import Requirement
from uv import find_uv_bin

from roadstead.bundles import barred
from roadstead.bundles.requirements import Requirements, without_credentials
from roadstead.core.errors import RoadsteadError, bad_request
from roadstead.runtime.logs import Log

SERVER_PYTHON = "{}.{}".format(*sys.version_info)
# The server's own settings, which neither a build nor a worker gets.
WITHHELD = ("ROADSTEAD_", "DATABRICKS_")
_WORKER_PYTHON = ">=3.10"
_WORKER_NEEDS = ("mlflow-skinny", "numpy", "pandas", "pydantic>=2,<3")
_UV_SETTINGS = {"UV_NO_PROGRESS": "1", "UV_NO_WRAP": "1", "NO_COLOR": "1"}


class Builder:
    def __init__(
        self, wanted: Requirements, folder: Path, log: Log, variables: Mapping[str, str], lock: int
    ) -> None:
        self._wanted = wanted
        self._folder = folder
        self._log = log
        self._lock = lock
        inherited = {
            name: value for name, value in os.environ.items() if not name.upper().startswith(WITHHELD)
        }
        inherited.pop("VIRTUAL_ENV", None)
        self._env = {**inherited, **variables, **_UV_SETTINGS, "PATH": path_with_pyenv()}
        self._secrets = {name: self._env[name] for name in wanted.variables if self._env.get(name)}

    async def build(self) -> None:
        # uv works on copies, since building a source folder writes into it.
        with tempfile.TemporaryDirectory(prefix="roadstead-", ignore_cleanup_errors=True) as scratch:
            self._scratch = Path(scratch)
            arguments = await asyncio.to_thread(self._write_inputs)
            await self._create()
            arguments += ["--python", str(self._folder / "bin" / "python")]
            await self._resolve(arguments)
            self._log.note("Installing the requirements.")
            await self._uv(
                "The agent's requirements could not be installed.",
                *("pip", "install", "--compile-bytecode", *arguments, "-r", "roadstead-needs.txt"),
            )

    async def _create(self) -> None:
        wanted = self._wanted
        request = ",".join(filter(None, [str(wanted.python), _WORKER_PYTHON]))
        advice = "Install it on the server (`uv python install`)"
        problem = f"The agent needs Python {request}, which the server could not get. {advice}."
        if wanted.is_pickled and wanted.saved_with:
            request = f"=={wanted.saved_with}.*,{_WORKER_PYTHON}"
            problem = (
                f"The agent was pickled on Python {wanted.saved_with} and runs on no other. The server could not "
                f"get that version; workers need {_WORKER_PYTHON}. {advice}, or log the agent as code: "
                '`log_model(python_model="agent.py")`.'
            )
        elif wanted.saved_with not in (None, SERVER_PYTHON):
            # Its pins were made for that version, but code can be tried on another.
            with contextlib.suppress(RoadsteadError):
                return await self._venv(f"=={wanted.saved_with}.*,{request}", "", "--no-python-downloads")
            self._log.note(
                f"The agent was saved on Python {wanted.saved_with}. Using {SERVER_PYTHON} instead."
            )
        is_exact = wanted.is_pickled and wanted.saved_with not in (None, SERVER_PYTHON)
        is_ours = not is_exact and wanted.python.contains("{}.{}.{}".format(*sys.version_info))
        return await self._venv(sys.executable if is_ours else request, problem)

    async def _venv(self, python: str, problem: str, *options: str) -> None:
        await self._uv(problem, "venv", "--no-project", "--python", python, *options, str(self._folder))

    async def _resolve(self, arguments: list[str]) -> None:
        self._log.note("Resolving the requirements.")
        await self._uv(
            "The agent's requirements cannot be met.",
            *("pip", "compile", "--quiet", "--no-header", "--annotation-style", "line", *arguments),
            *("--output-file", "roadstead-resolved.txt", "roadstead-needs.txt"),
        )
        for line in (self._scratch / "roadstead-resolved.txt").read_text().splitlines():
            name = re.split(r"[ =\[]", line)[0]
            if name in barred.REPLACEMENTS:
                parents = [via for via in line.partition("# via ")[2].split(", ") if via and via[0] != "-"]
                raise barred.refusal(name, f"The agent's dependency {parents[0]}" if parents else "The agent")

    def _write_inputs(self) -> list[str]:
        wanted = self._wanted
        for file in wanted.local_files:
            copy = self._scratch / file.relative_to(wanted.root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        added = [*_WORKER_NEEDS, *(_what_roadstead_brings() if wanted.counts_on_roadstead else ())]
        self._write("needs", [*wanted.options, *(need.line for need in wanted.needs), *added])
        # Whoever asks for a barred package gets an empty stand-in, which shows in the resolution: the
        # real one is not even downloaded. A marker that is never true takes Roadstead itself out.
        stand_ins = [f"{name} @ {self._stand_in(name).as_uri()}" for name in barred.REPLACEMENTS]
        return [
            *(
                "--constraints",
                self._write("constraints", [*(n.line for n in wanted.constraints), "pydantic>=2"]),
            ),
            *("--overrides", self._write("overrides", [*stand_ins, "roadstead; sys_platform == 'never'"])),
            "--build-constraints",
            self._write("build", [f"{name}<0" for name in ("roadstead", *barred.REPLACEMENTS)]),
        ]

    def _write(self, role: str, lines: Iterable[str]) -> str:
        name = f"roadstead-{role}.txt"
        (self._scratch / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return name

    def _stand_in(self, name: str) -> Path:
        stem = f"{name.replace('-', '_')}-0"
        path = self._scratch / f"{stem}-py3-none-any.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 0\n")
        return path

    async def _uv(self, problem: str, *arguments: str) -> None:
        process = await asyncio.create_subprocess_exec(
            *(find_uv_bin(), *arguments),
            cwd=self._scratch,
            env=self._env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            # If the server is killed, uv holds the lock until it has stopped writing.
            pass_fds=[self._lock],
            start_new_session=True,
            limit=16 * 1024 * 1024,
        )
        last: deque[str] = deque(maxlen=30)
        try:
            assert process.stdout is not None
            async for line in process.stdout:
                if not line.startswith(b"Activate with"):
                    last.append(self._censored(line.decode(errors="replace")))
                    self._log.write(last[-1].encode())
            await process.wait()
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if process.returncode:
            raise bad_request(f"{problem}\n{''.join(last)[-4000:]}".strip())

    def _censored(self, text: str) -> str:
        for name, value in self._secrets.items():
            text = text.replace(value, f"${{{name}}}")
        return without_credentials(text)


def _what_roadstead_brings() -> list[str]:
    """Without versions, so that the agent's own pins decide."""
    brought = map(Requirement, importlib.metadata.requires("roadstead") or ())
    return [each.name for each in brought if each.marker is None and each.name != "uv"]


def path_with_pyenv() -> str:
    """pyenv's shims run only the selected version, so uv is shown the installed ones instead."""
    root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    entries = [entry for entry in os.get_exec_path() if Path(entry) != root / "shims"]
    return os.pathsep.join([*entries, *map(str, sorted(root.glob("versions/3.*/bin"), reverse=True))])
