"""Loads the classifiers on first use and runs them in batches."""

import importlib.util
import os
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from roadstead.core.errors import needs_extra

ENTAILMENT_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
RANKING_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
ANSWER_MODEL = "cross-encoder/qnli-electra-base"
TOXICITY_MODEL = "unitary/toxic-bert"

_PACKAGES = ("torch", "transformers", "py3langid", "snowballstemmer")
_MAX_TOKENS = 512
_BATCH_TOKENS = 1024
# Starting another batch costs about as much as this many tokens.
_MAX_PADDING = 48

Texts = tuple[str, ...]
Scores = dict[str, float]


class LocalJudgesUnavailable(RuntimeError):
    """The extra is not installed, or a model could not be loaded. The message says what to do."""


def require_extra() -> None:
    if not all(importlib.util.find_spec(package) for package in _PACKAGES):
        raise LocalJudgesUnavailable(needs_extra("A local judge", "local").message)


class Classifier:
    """A model that gives each label a probability, for one text or a pair. Threads take turns."""

    def __init__(self, name: str, *, exclusive_labels: bool = False, float32: bool = False) -> None:
        self.name = name
        self._exclusive_labels = exclusive_labels
        self._float32 = float32
        self._lock = threading.Lock()

    def load(self) -> None:
        with self._lock:
            _ = self._parts

    def classify(self, inputs: Sequence[Texts]) -> list[list[Scores]]:
        """For each input, the scores of its parts: it has several if it is too long for the model."""
        if not inputs:
            return []
        with self._lock:
            parts = {texts: list(self._encode(texts)) for texts in dict.fromkeys(inputs)}
            scores = iter(self._run([part for encoded in parts.values() for part in encoded]))
            found = {texts: [next(scores) for _ in encoded] for texts, encoded in parts.items()}
        return [found[texts] for texts in inputs]

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer
        from transformers.utils.logging import disable_progress_bar

        # On a terminal they show the first download. In a log they are noise.
        if not os.isatty(2):
            disable_progress_bar()  # type: ignore[no-untyped-call, unused-ignore]
        # bfloat16 is about three times as fast where the processor has it, and far slower where it has not.
        fast = not self._float32 and torch.cpu.get_capabilities().get("avx512_bf16", False)
        try:
            tokenizer = AutoTokenizer.from_pretrained(self.name, split_special_tokens=True)
            model = AutoModelForSequenceClassification.from_pretrained(
                self.name, dtype=torch.bfloat16 if fast else torch.float32
            )
        except (OSError, ValueError) as error:
            raise LocalJudgesUnavailable(
                f"The model {self.name} could not be loaded. It is downloaded from Hugging Face on first "
                f"use; without a network, copy it into the folder that HF_HOME names. ({error})"
            ) from error
        # Only the first token's final state is classified, so the last layer need not finish the others.
        model.base_model.encoder.layer[-1].attention.output.register_forward_pre_hook(
            lambda _, states: tuple(state[:, :1] for state in states)
        )
        return tokenizer, model.eval()

    def _encode(self, texts: Texts) -> Iterator[Any]:
        encoded = self._parts[0](*texts, verbose=False)
        if len(encoded["input_ids"]) <= _MAX_TOKENS:
            yield encoded
            return
        longest = max(range(len(texts)), key=lambda position: len(texts[position]))
        text = texts[longest]
        cut = len(text) * 3 // 5
        for half in (text[:cut], text[-cut:]):
            yield from self._encode((*texts[:longest], half, *texts[longest + 1 :]))

    def _run(self, encoded: list[Any]) -> list[Scores]:
        import torch

        tokenizer, model = self._parts
        labels = [model.config.id2label[index].lower() for index in range(model.config.num_labels)]
        scores: dict[int, Scores] = {}
        for batch in _batches([len(item["input_ids"]) for item in encoded]):
            padded = tokenizer.pad([encoded[index] for index in batch], return_tensors="pt", verbose=False)
            with torch.inference_mode():
                logits = model(**padded).logits.float()
            rows = logits.softmax(-1) if self._exclusive_labels else logits.sigmoid()
            for index, row in zip(batch, rows.tolist(), strict=True):
                scores[index] = dict(zip(labels, row, strict=True))
        return [scores[index] for index in range(len(encoded))]


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Positions, grouped by length so that little of a batch is padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        padding = sum(lengths[index] - lengths[other] for other in batch)
        if padding > _MAX_PADDING or (len(batch) + 1) * lengths[index] > _BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
