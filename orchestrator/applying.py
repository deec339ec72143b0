"""Bringing a stored model to packed shards, whichever kind of model it is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from hivemix_core.features.recipe import Recipe
from hivemix_core.model_file import models_in
from hivemix_core.records import Record
from hivemix_core.tensor_file import Members, Nets
from orchestrator.attribution import attribution, settings_for_shards
from orchestrator.checks import Reports, check_count, total
from orchestrator.weights import AnyWeights, Weights, relation_of
from orchestrator.workspace import Workspace

_FEATURES = ["block", "to_owners"]
_OUTCOMES = ["outcomes", "amounts", "found_labels", "groups"]


@dataclass
class Shards:
    work: Workspace
    count: int
    owners: int
    pack: Callable[[dict[str, Any]], Reports]  # by a recipe
    explained: int = 0  # how many of each row's contributions go with its margins
    attributed: bool = False  # whether to find the `attribution`, which takes a relation of weights
    attribution: dict[str, Any] = field(default_factory=dict)

    def apply(self, weights: AnyWeights, settings: dict[str, Any], **wanted: Any) -> Reports:
        """Each shard's report, with that of its packing. `wanted` is for `scoring.scored`."""
        work = self.work
        if isinstance(weights, Members):
            packed = self._score_members(weights, settings["members"])
            kinds = ["member margins", *_OUTCOMES]
            reports = work.run("blend", uses_up=kinds, stacker=settings["stacker"], **wanted)
        else:
            packed = self.pack(settings["recipe"])
            reports = self._score(weights, settings, wanted)
        work.drop("keys", *_FEATURES, *_OUTCOMES)
        return [before | report for before, report in zip(packed, reports, strict=True)]

    def _score_members(self, members: Members, settings: list[dict[str, Any]]) -> Reports:
        work, recipe, packed = self.work, None, []
        for number, (weights, each) in enumerate(zip(members.weights, settings, strict=True)):
            if each["recipe"] != recipe:
                packed = self.pack(recipe := each["recipe"])
            self._score(weights, each, {"member": number})
            so_far = work.relations.get("member margins", [])
            work.set("member margins", [*so_far, *work.relations.pop("margins")])
            work.sweep()
        return packed

    def _score(
        self, weights: "Weights | Nets", settings: dict[str, Any], wanted: dict[str, Any]
    ) -> Reports:
        self._look_up(weights.features if isinstance(weights, Nets) else weights, settings)
        if isinstance(weights, Nets):
            stage, how = "score_nets", self._send_nets(weights, settings)
        elif "labels" in settings:
            stage, how = "score_labels", settings["labels"]
        else:
            kinds = ("ensemble", "factors")
            stage, how = "score", {"model": {k: settings[k] for k in kinds if k in settings}}
        if self.attributed:
            self.attribution = attribution(self.work, settings, self.owners)
        if self.explained:
            how = how | {"top": self.explained, "settings": settings_for_shards(settings)}
            stage, how = "explain", how | {"scoring": stage}
        reads = [*_FEATURES, *_OUTCOMES]
        return self.work.run(stage, reads=reads, uses_up=["weights", "net"], **how, **wanted)

    def _look_up(self, weights: Weights, settings: dict[str, Any]) -> None:
        work, labels = self.work, settings.get("labels")
        work.set("model", [relation_of(weights, work.engine)])
        names, named = labels and labels["names"], self.attributed or self.explained > 0
        work.run("load", uses_up=["model"], owners=self.owners, labels=names, named=named)
        models = models_in(settings) if labels or settings.get("ensemble") else 0
        owned = work.run("look_up", reads=["keys"], uses_up=["owned"], models=models)
        check_count("look-up", "weights", total(owned, "weights"), len(weights))

    def _send_nets(self, nets: Nets, settings: dict[str, Any]) -> dict[str, Any]:
        """Every shard gets them whole. Returns the parameters of `score_nets`."""
        from hivemix_core.stages.nets import text_columns

        engine, texts = self.work.engine, Recipe.from_plain(settings["recipe"]).texts
        columns = text_columns(nets.features["feature"], [each.word_prefix for each in texts])
        records = (
            Record(shard, "net", seed, tensors | {"text_column": columns})
            for shard in range(self.count)
            for seed, tensors in enumerate(nets.tensors)
        )
        self.work.set("net", [engine.put(records)])
        return {
            "kind": settings["learner"],
            "sizes": settings["nets"]["sizes"],
            "scaling": settings["target"].get("scaling", [0, 1]),
            "threads": engine.threads_for(self.count),
        }
