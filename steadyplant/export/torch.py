"""A model as a PyTorch module, and PyTorch's weights as a certified model. Importing this imports torch."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from scipy import sparse
from scipy.sparse.linalg import spsolve

from steadyplant import __version__
from steadyplant.base.arrays import Array, Indices, Weights
from steadyplant.base.keywords import spec_of
from steadyplant.base.names import listing
from steadyplant.engine import Graph, Simulator
from steadyplant.engine.graph import ONE, Kind
from steadyplant.errors import InputError
from steadyplant.export.extras import required
from steadyplant.export.nameplate import Nameplate
from steadyplant.families.family import Continuous
from steadyplant.models.certify import certify
from steadyplant.models.core import ModelCore
from steadyplant.models.importing import UNJUDGED, SignalsSpec, from_state_dict
from steadyplant.models.initial_state import rest
from steadyplant.models.report import Report
from steadyplant.stability.intervals import Box

if TYPE_CHECKING:
    import torch
else:
    torch = required("torch", extra="torch")

_FUNCTIONS = {
    Kind.ADD: torch.add,
    Kind.SUBTRACT: torch.sub,
    Kind.MULTIPLY: torch.mul,
    Kind.DIVIDE: torch.div,
    Kind.MAXIMUM: torch.maximum,
    Kind.SIGMOID: torch.sigmoid,
    Kind.TANH: torch.tanh,
    Kind.EXP: torch.exp,
}


def to_torch(model: ModelCore) -> "PlantModule":
    return PlantModule(model)


def from_torch(module: Any, head: Any = None, **signals: Any) -> ModelCore:
    """Certifies, as far as they can be, the weights that a module has now.

    The module came from `to_torch`, or is a `torch.nn.GRU` or `LSTM`, with a `torch.nn.Linear` as its `head`
    or with its top layer as the outputs. For those, `signals` are the fields of `SignalsSpec`; the names are
    by default u1, u2, ... and y1, y2, ...
    """
    if isinstance(module, PlantModule):
        if head is not None or signals:
            raise InputError("A module from to_torch already has its signals and its head. Give it alone.")
        return _trained_further(module.model, module.weights())
    if not isinstance(module, torch.nn.GRU | torch.nn.LSTM) or not isinstance(head, torch.nn.Linear | None):
        raise InputError(
            "Give a module from to_torch, or a torch.nn.GRU or LSTM with a torch.nn.Linear as `head`. "
            "The weights of any other module do not say what its `forward` does with them."
        )
    tensors = _arrays(module) | ({"weight": np.eye(module.hidden_size)} if head is None else _arrays(head))
    counts = {"inputs": ("u", module.input_size), "outputs": ("y", len(tensors["weight"]))}
    names = {side: [f"{letter}{i + 1}" for i in range(count)] for side, (letter, count) in counts.items()}
    return from_state_dict(safetensors.numpy.save(tensors), spec_of(SignalsSpec, names | signals))


def _arrays(module: Any) -> Weights:
    return {name: _numpy(tensor) for name, tensor in module.state_dict().items()}


def _numpy(tensor: Any) -> Array:
    return tensor.detach().cpu().double().numpy().copy()


def _trained_further(model: ModelCore, weights: Weights) -> ModelCore:
    if all(np.array_equal(weights[name], old) for name, old in model.weights.items()):
        return model
    # Scores, noise and uncertainty were those of the old weights.
    report = Report(
        version=__version__,
        fitness=UNJUDGED,
        data_range=model.report.data_range,
        parent_sha256=model.certificate.model_sha256,
    )
    certificate = certify(model.definition, weights)
    return replace(model, weights=weights, certificate=certificate, report=report, extras={})


class PlantModule(torch.nn.Module):
    """`outputs, state = module(u, state=None)`, in the plant's units and in float64.

    u is (batch, time, inputs), outputs (batch, time, outputs), and a state (batch, states), as in `simulate`.
    Without a state, each sequence starts at rest under its first input. The parameters are the model's
    weights, under their names.
    """

    def __init__(self, model: ModelCore) -> None:
        super().__init__()
        self.model = model
        self._step = _Step(model.core.program.graph)
        for name, array in model.weights.items():
            *path, last = name.split(".")
            owner = self
            for part in path:
                if not hasattr(owner, part):
                    owner.add_module(part, torch.nn.Module())
                owner = getattr(owner, part)
            owner.register_parameter(last, torch.nn.Parameter(torch.tensor(array, dtype=torch.float64)))

    def extra_repr(self) -> str:
        signals = f"{listing(self.model.definition.inputs)} -> {listing(self.model.definition.outputs)}"
        return "\n".join([signals, "As exported:", *Nameplate.of(self.model).sentences])

    def weights(self) -> Weights:
        return {name: _numpy(self.get_parameter(name)) for name in self.model.weights}

    def forward(self, u: Any, state: Any = None) -> tuple[Any, Any]:
        model, taps, coefficients = self.model, self.model.taps, self._coefficients()
        u = torch.as_tensor(u, dtype=torch.float64, device=coefficients.device)
        if u.ndim != 3 or u.shape[2] != taps.nu or not u.numel():
            raise InputError(f"The inputs must be (batch, time, {taps.nu}), not {tuple(u.shape)}.")
        offset, scale = map(u.new_tensor, model.definition.scaling(model.definition.inputs))
        of_lines = taps.held(np.arange(taps.nu))
        step = self._step.bound(coefficients, len(u))
        if state is None:
            lines, x = u[:, 0, of_lines], self._rest(step, u[:, 0, taps.sources])
        else:
            state = self._batched(state, u)
            lines, x = state[:, : taps.size] * scale[of_lines] + offset[of_lines], state[:, taps.size :]
        # The taps read the inputs and the lines where they lie, so a dead time costs nothing per step.
        signals = torch.cat([u.flatten(1), lines], 1)
        places = np.arange(u[0].numel()).reshape(u[0].shape), u[0].numel() + np.arange(taps.size)
        outputs = []
        for tapped in signals[:, torch.as_tensor(taps.read(*places))].unbind(1):
            y, x = step(tapped, x)
            outputs.append(y)
        lines = (signals[:, taps.after(*places)] - offset[of_lines]) / scale[of_lines]
        return torch.stack(outputs, 1), torch.cat([lines, x], 1)

    def _coefficients(self) -> Any:
        graph = self.model.core.program.graph
        slots = np.concatenate([slots.ravel() for slots in graph.weights.values()])
        weights = torch.cat([self.get_parameter(name).flatten() for name in graph.weights]).double()
        coefficients = weights.new_tensor(self.model.core.coefficients)
        coefficients[slots] = weights
        return coefficients

    def _batched(self, state: Any, u: Any) -> Any:
        state, size = torch.as_tensor(state, dtype=u.dtype, device=u.device), self.model.layout.sums.stop
        if state.shape not in ((size,), (len(u), size)):
            raise InputError(f"The state must be ({size},) or ({len(u)}, {size}), not {tuple(state.shape)}.")
        return state.expand(len(u), size)

    def _rest(self, step: Any, tapped: Any) -> Any:
        """[core, sums] at rest under the weights as they are now.

        The engine solves x = f(x, u). Its derivatives follow from dx = (I - A)^-1 df, where A = df/dx.
        """
        model, held = self.model, _numpy(tapped)
        if isinstance(model.definition.architecture, Continuous):
            model.rest(held[0])  # Refuses a flow that may oscillate for ever.
        program = model.rates.core.program
        core = Simulator(program, program.graph.coefficients(self.weights()))
        states = np.array([rest(core, row, Box.around_zero(core.nx)) for row in held])
        x, sums = tapped.new_tensor(states), tapped.new_zeros(len(held), len(model.definition.levels))
        following = step(tapped, torch.cat([x, sums], 1))[1][:, : core.nx]
        return torch.cat([_Rest.apply(following, core, held, states), sums], 1)


class _Rest(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, following: Any, core: Simulator, held: Array, states: Array) -> Any:
        context.point = core, held, states
        return following.new_tensor(states)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, adjoints: Any) -> Any:
        core, held, states = context.point
        if not all(np.allclose(core.run(u[None], x).state, x) for u, x in zip(held, states, strict=True)):
            raise InputError("These weights have no rest, so the start has no gradient. Give a `state`.")
        solved = [
            spsolve(sparse.eye_array(core.nx, format="csc") - core.linearize_sparse(u, x)[0].T, adjoint)
            for u, x, adjoint in zip(held, states, _numpy(adjoints), strict=True)
        ]
        return adjoints.new_tensor(np.array(solved)), None, None, None


class _Step:
    """A step graph on tensors (batch, size): one each for ONE, the inputs, the states and each operation."""

    def __init__(self, graph: Graph) -> None:
        self._operations = graph.operations
        vectors: list[Any] = [[ONE], graph.inputs, graph.states, *(op.out for op in graph.operations)]
        self._sizes = np.array([len(vector) for vector in vectors])
        self._vector_of, self._place_of = np.empty((2, graph.size), int)
        for index, registers in enumerate(vectors):
            self._vector_of[registers], self._place_of[registers] = index, np.arange(len(registers))
        self._operands = [[self._address(registers) for registers in op.operands] for op in graph.operations]
        self._results = [self._address(graph.outputs), self._address(list(graph.updates.values()))]

    def _address(self, registers: Any) -> tuple[list[int], Indices | None]:
        """The tensors to join, and the columns of that to take, unless they are all of them in order."""
        if not len(registers):
            return [0], np.empty(0, int)
        vectors, which = np.unique(self._vector_of[registers], return_inverse=True)
        sizes = self._sizes[vectors]
        columns = (np.cumsum(sizes) - sizes)[which] + self._place_of[registers]
        return vectors.tolist(), None if np.array_equal(columns, np.arange(sizes.sum())) else columns

    def bound(self, coefficients: Any, batch: int) -> Any:
        """The function (inputs, state) -> (outputs, next state), with these coefficients."""
        one = coefficients.new_ones(batch, 1)
        matrices = [None if op.matrix is None else coefficients[op.matrix.T] for op in self._operations]

        def step(u: Any, x: Any) -> list[Any]:
            tensors = [one, u, x]

            def read(vectors: list[int], columns: Indices | None) -> Any:
                joined = torch.cat([tensors[v] for v in vectors], 1) if vectors[1:] else tensors[vectors[0]]
                return joined if columns is None else joined[:, columns]

            for op, addresses, matrix in zip(self._operations, self._operands, matrices, strict=True):
                operands = [read(*address) for address in addresses]
                tensors.append(operands[0] @ matrix if matrix is not None else _FUNCTIONS[op.kind](*operands))
            return [read(*address) for address in self._results]

        return step
