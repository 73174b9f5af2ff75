"""Support vector machines (section 4.2)."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, create_model, model_serializer

from advsimple.errors import unknown
from advsimple.kernels.names import KERNEL_NAMES, Entry
from advsimple.methods.base import C_MEANING, Evidence, Method, unless
from advsimple.methods.training import Draw
from advsimple.methods.user_code import defined, source_files
from advsimple.options import DISTINCT, Maybe, Name, Positive, Some, Unbounded, Word, setting

# Every stored SVM has these among its options, whatever its kernel.
_ALWAYS_STORED = ("degree", "gamma", "offset")


def _kernel(text: str) -> str:
    if ":" in text:
        return defined(text)
    if (name := text.strip().lower()) not in KERNEL_NAMES:
        raise ValueError(unknown(name, [*KERNEL_NAMES, "file.py:name"]))
    return name


class _KernelChoice(Draw):
    kernel: Annotated[str, AfterValidator(_kernel)] = setting(
        "rbf", "".join(f"`{name}`, " for name in KERNEL_NAMES) + "or your own as `file.py:name`"
    )
    arguments: dict[str, Any] = setting({}, "The keyword arguments of your own kernel")
    sigma: Maybe[Positive] = setting(
        None, "The bandwidth, in the units of the pixels or `features`"
    )
    bandwidth: Annotated[Some[Positive], DISTINCT] = setting(
        (1,),
        "The default `sigma`, as a fraction of the pixel box's diameter or, with `features`, of "
        "the typical distance between two images. Validation chooses among several values",
    )
    features: Maybe[Name] = setting(
        None, "The name of a network in `models`. The kernel acts on the input of its last layer"
    )


def _kernel_keys() -> dict[str, Any]:
    """Return the config keys of all built-in kernels."""
    keys: dict[str, Any] = {}
    for entry in KERNEL_NAMES.values():
        for key, declaration in entry.keys.items():
            if keys.setdefault(key, declaration) is not declaration:
                raise TypeError(f"kernels that share the key {key!r} must share its declaration")
    return keys


_KernelKeys: Any = create_model("_KernelKeys", __base__=_KernelChoice, **_kernel_keys())


class Svm(Method, _KernelKeys):
    evidence: ClassVar = Evidence.NATURAL
    multiclass: ClassVar = True
    displaces: ClassVar = {"C": ("absolute_C",), "bandwidth": ("sigma",)}
    fit_each: ClassVar = "advsimple.training.svm:fit_each"
    warm_keys: ClassVar = ("C", "absolute_C")

    C: Some[Unbounded] = setting((1, 10, 100), C_MEANING)
    absolute_C: Maybe[Unbounded] = setting(None, "libsvm's C, in place of a choice among `C`")
    solver: Word[Literal["torch", "thundersvm"]] = setting("torch", "By default the top-level key")

    @property
    def _entry(self) -> Entry:
        return KERNEL_NAMES.get(self.kernel) or Entry(self.kernel, has_bandwidth=True)

    def _other_kernels_keys(self) -> dict[str, str]:
        """Return the keys that this kernel lacks, each with a kernel that has it."""
        owners = {key: name for name, entry in KERNEL_NAMES.items() for key in entry.keys}
        return {key: name for key, name in owners.items() if key not in self._entry.keys}

    @model_serializer(mode="wrap")
    def _dump(self, dump_all: Any) -> dict[str, Any]:
        """Leave out what this SVM does not use, so that a new key changes no stored options."""
        left_out, options = self._other_kernels_keys().keys() - _ALWAYS_STORED, dump_all(self)
        if self.features is None:
            left_out.add("features")
        if len(options.get("bandwidth", ())) == 1:
            (options["bandwidth"],) = options["bandwidth"]
        return {key: value for key, value in options.items() if key not in left_out}

    def unused_keys(self) -> dict[str, str]:
        return (
            {key: f"kernel: {name}" for key, name in self._other_kernels_keys().items()}
            | unless(self.sigma is None, "sigma: null", "bandwidth")
            | unless(self._entry.has_bandwidth, "a kernel with a bandwidth", "sigma", "bandwidth")
            | unless(self.absolute_C is None, "absolute_C: null", "C")
            | unless(":" in self.kernel, "a kernel of your own", "arguments")
        )

    @property
    def widths(self) -> list[float]:
        """The bandwidths to try, widest first. The widest wins a tie."""
        has_choice = self._entry.has_bandwidth and self.sigma is None
        return sorted(self.bandwidth, reverse=True)[: None if has_choice else 1]

    @property
    def repeatable(self) -> bool:
        return self.absolute_C is not None and len(self.widths) == 1 and self.features is None

    @property
    def extras(self) -> list[str]:
        return ["thunder"] if self.solver_used == "thundersvm" else []

    @property
    def solver_used(self) -> str:
        """`solver`, or our own solver for a kernel that ThunderSVM lacks."""
        return self.solver if self._entry.thundersvm else "torch"

    @property
    def files(self) -> list[Path]:
        return source_files(self.kernel) if ":" in self.kernel else []
