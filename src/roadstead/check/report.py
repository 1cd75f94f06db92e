"""Runs the whole check and gathers what it found."""

import asyncio
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from roadstead.check import answers, credentials, interface, packages, portability, resources, state
from roadstead.check.failures import failures
from roadstead.check.findings import ERROR, RULES, WARNING, Finding, Place, Severity
from roadstead.check.portability import Migration, Obstacle
from roadstead.check.subject import Subject, read
from roadstead.check.trial import Attempt, Plan, Trial, try_out
from roadstead.core.items import Json

# With one of these as an error, loading the agent is pointless or not allowed.
_NOT_TO_BE_LOADED = {
    "syntax-error": "Python cannot read it",
    "bad-requirements": "its requirements cannot be read",
    "barred-package": "it needs a barred package",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    source: Path
    style: str | None
    files_read: list[Path]
    # Why the agent was not loaded, if it was not tried.
    skipped: str | None
    trial: Trial
    findings: list[Finding]
    obstacles: list[Obstacle]
    migration: Migration | None

    def count(self, severity: Severity) -> int:
        return sum(finding.severity is severity for finding in self.findings)

    def passes(self, *, strict: bool) -> bool:
        return not self.count(ERROR) and not (strict and self.count(WARNING))

    @property
    def is_portable(self) -> bool | None:
        """None if nothing speaks against it, but the agent was not seen to answer."""
        return False if self.obstacles else (self.trial.answered or None)

    def as_json(self, *, strict: bool) -> Json:
        migration = self.migration
        return {
            "source": str(self.source),
            "ok": self.passes(strict=strict),
            "style": self.style,
            "files_read": [str(file) for file in self.files_read],
            "loaded": self.trial.ready is not None,
            "skipped": self.skipped,
            "calls": [_call_json(attempt) for attempt in self.trial.attempts],
            "findings": [_finding_json(finding) for finding in self.findings],
            "portable": self.is_portable,
            "obstacles": [{**_place_json(each.place), "reason": each.reason} for each in self.obstacles],
            "migration": migration
            and {
                "steps": [{"from": old, "to": new} for old, new in migration.steps],
                "example": migration.example,
            },
        }


def check(source: Path, files: Sequence[Path], plan: Plan, *, run: bool = True) -> Report:
    subject = read(source, files)
    findings = [*subject.unreadable, *packages.barred(subject)]
    reasons = (_NOT_TO_BE_LOADED[finding.code] for finding in findings if finding.severity is ERROR)
    skipped = next(reasons, None if run else "--no-run was given")
    trial = Trial() if skipped else asyncio.run(try_out(source, plan))
    style = trial.ready.style if trial.ready else subject.style
    findings += [
        *packages.removed(subject),
        *interface.methods(subject),
        *interface.examples(subject, style),
        *interface.signature(subject, style),
        *state.request_state(subject),
        *credentials.check(subject),
        *resources.check(subject, plan.resources, plan.env, on_behalf_of=plan.on_behalf_of),
    ]
    findings = _with_trial(subject, findings, trial)
    findings.sort(
        key=lambda each: (list(Severity).index(each.severity), each.place.file, each.place.line or 0)
    )
    return Report(
        source=source,
        style=style,
        files_read=[module.path for module in (*subject.modules, *subject.scripts)],
        skipped=skipped,
        trial=trial,
        findings=findings,
        obstacles=list(dict.fromkeys(portability.obstacles(subject, style, findings))),
        migration=portability.migration(subject, style),
    )


def _with_trial(subject: Subject, foreseen: list[Finding], trial: Trial) -> list[Finding]:
    """Joins what was read with what was seen, so that one cause is reported once."""
    if trial.answered:
        foreseen = [
            dataclasses.replace(finding, severity=WARNING) if RULES[finding.code].is_forecast else finding
            for finding in foreseen
        ]
    explained = {
        subject.statement_at(finding.place)
        for finding in foreseen
        if finding.severity is ERROR
        and (RULES[finding.code].is_forecast or finding.code == "messages-for-input")
    }
    codes = {finding.code for finding in foreseen}
    return [
        *dict.fromkeys(foreseen),
        *(
            failure
            for failure in failures(subject, trial)
            if subject.statement_at(failure.place) not in explained
        ),
        *(finding for finding in answers.check(subject, trial) if finding.code not in codes),
    ]


def _place_json(place: Place) -> Json:
    return {"file": str(place.file), "line": place.line}


def _finding_json(finding: Finding) -> Json:
    described = {name: getattr(finding, name) for name in ("problem", "fix", "example", "detail")}
    return {
        "code": finding.code,
        "severity": finding.severity.value,
        **_place_json(finding.place),
        **described,
    }


def _call_json(attempt: Attempt) -> Json:
    return {
        "stream": attempt.stream,
        "ok": attempt.error is None,
        "seconds": round(attempt.seconds, 3),
        "text": attempt.answer.text,
        "custom_outputs": attempt.answer.custom_outputs,
    }
