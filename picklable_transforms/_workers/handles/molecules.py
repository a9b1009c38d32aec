"""The row for RDKit, whose own pickles leave out a molecule's properties and round its atoms."""

from typing import Any

from ..parts import Parts
from .row import Handle


def _whole_molecule(molecule: Any) -> Parts:
    from rdkit import Chem

    options = Chem.PropertyPickleOptions
    data = molecule.ToBinary(options.AllProps | options.CoordsAsDouble)
    return _new_molecule, (type(molecule), data), vars(molecule) or None


def _new_molecule(cls: Any, data: Any) -> object:
    from rdkit import Chem

    molecule = cls.__new__(cls)
    (Chem.RWMol if issubclass(cls, Chem.RWMol) else Chem.Mol).__init__(molecule, Chem.Mol(data))
    return molecule


def _lost_properties(molecule: Any) -> str | None:
    from rdkit import Chem

    names = ", ".join([*molecule.GetPropNames()][:3])
    is_kept = Chem.GetDefaultPickleProperties() & Chem.PropertyPickleOptions.MolProps
    return (
        f"its pickle leaves out its properties, such as {names}" if names and not is_kept else None
    )


ROWS = [
    Handle(
        "unpicklable",
        ("rdkit.Chem.rdchem:Mol",),
        "Call Chem.SetDefaultPickleProperties(Chem.PropertyPickleOptions.AllProps).",
        _whole_molecule,
        loss=_lost_properties,
    ),
]
