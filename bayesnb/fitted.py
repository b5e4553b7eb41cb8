"""All that fitting produces."""

from dataclasses import dataclass, field
from functools import cached_property

from bayesnb.confidence import Audit
from bayesnb.data.familiar import Familiar
from bayesnb.data.schema import Schema
from bayesnb.inference.bridge import numpyro_model
from bayesnb.inference.fit import Fit
from bayesnb.inference.pooled import Pooled
from bayesnb.inference.predictor import Predictor
from bayesnb.model.generative import Model
from bayesnb.model.tally import Tally


@dataclass(frozen=True, eq=False)
class Fitted[P: Predictor]:
    """An estimator replaces it in one step, so a failed or interrupted fit changes nothing."""

    schema: Schema
    predictor: P
    label_dtype: str | None
    # See `revision`. A model file leaves it out.
    early: Tally | None = None
    audit: Audit = field(default_factory=Audit)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A pickle leaves out the caches."""
        return type(self), (self.schema, self.predictor, self.label_dtype, self.early, self.audit)

    @cached_property
    def model(self: "Fitted[Fit]") -> Model:
        """The NumPyro model of a generative fit."""
        return numpyro_model(self.predictor.joint)

    @cached_property
    def familiar(self) -> Familiar:
        groups = [self.predictor.groups] if isinstance(self.predictor, Pooled) else []
        return Familiar.of([*self.predictor.likelihoods, *groups], self.schema.pool_by)
