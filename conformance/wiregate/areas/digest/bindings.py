"""The suite `digest-bindings`."""

from wiregate.areas.digest.diagnosis import diagnose
from wiregate.areas.digest.restating import under_its_own_binding
from wiregate.engine.vectors import Vectors

vectors = Vectors("digest", diagnose, under_its_own_binding)
