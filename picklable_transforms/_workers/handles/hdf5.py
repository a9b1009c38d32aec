"""Rows for h5py, PyTables and netCDF4. A node is looked up again in its reopened file."""

from __future__ import annotations

import operator
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from ..._compat.libraries import h5py_owner_id
from ..parts import Call, Parts
from .row import Handle, by_constructor, require
from .same_file import checked_path, is_open_for_writing

if TYPE_CHECKING:
    import h5py
    import netCDF4
    import tables

_DRIVERS_WITH_DESCRIPTOR = ("sec2", "windows")
_LOCKING = {(True, False): True, (True, True): "best-effort"}
_NETCDF_SWITCHES = {
    "mask": "set_auto_mask",
    "scale": "set_auto_scale",
    "always_mask": "set_always_mask",
    "chartostring": "set_auto_chartostring",
}


def _reopen_h5py(obj: h5py.HLObject | h5py.AttributeManager) -> Parts:
    import h5py

    if isinstance(obj, h5py.AttributeManager):
        owner = h5py_owner_id(obj)
        return _h5py_attributes, (h5py.File(h5py.h5i.get_file_id(owner)), h5py.h5i.get_name(owner))
    require(obj, "it is closed")
    require(obj.file.mode == "r", "it is open for writing")
    if isinstance(obj, h5py.File):
        return _reopen_h5py_file(obj)
    require(obj.name, "it has no name in its file")
    if isinstance(obj, h5py.Dataset):
        cache = obj.id.get_access_plist().get_chunk_cache()
        node = Call(_h5py_dataset_id, obj.file, obj.name, cache)
        return by_constructor(obj, h5py.Dataset, (node,), {"readonly": True})
    base = h5py.Group if isinstance(obj, h5py.Group) else h5py.Datatype
    return by_constructor(obj, base, (Call(_h5py_id, obj.file, obj.name),))


def _reopen_h5py_file(file: h5py.File) -> Parts:
    import h5py

    driver = file.driver
    has_descriptor = driver in _DRIVERS_WITH_DESCRIPTOR
    require(has_descriptor or driver in ("core", "stdio"), f"it uses the {driver} driver")
    path = checked_path(file.filename, file.id.get_vfd_handle() if has_descriptor else None)
    access = file.id.get_access_plist()
    _, slots, size, eviction = access.get_cache()
    options = {"rdcc_nslots": slots, "rdcc_nbytes": size, "rdcc_w0": eviction}
    options |= {"driver": None if has_descriptor else driver, "swmr": file.swmr_mode}
    if hasattr(access, "get_file_locking"):
        options["locking"] = _LOCKING.get(tuple(map(bool, access.get_file_locking())), False)  # type: ignore[arg-type]
    page_buffer = access.get_page_buffer_size()
    if page_buffer[0]:
        options |= zip(("page_buf_size", "min_meta_keep", "min_raw_keep"), page_buffer, strict=True)
    return by_constructor(file, h5py.File, (path, "r"), options)


def _h5py_id(file: h5py.File, name: str) -> h5py.h5g.GroupID | h5py.h5t.TypeID:
    return file[name].id


def _h5py_dataset_id(
    file: h5py.File, name: str | bytes, cache: tuple[int, int, float]
) -> h5py.h5d.DatasetID:
    import h5py

    access = h5py.h5p.create(h5py.h5p.DATASET_ACCESS)
    access.set_chunk_cache(*cache)
    return h5py.h5d.open(file.id, name.encode() if isinstance(name, str) else name, access)


def _h5py_attributes(file: h5py.File, name: bytes) -> h5py.AttributeManager:
    return file[name].attrs


def _copy_reference(reference: h5py.Reference) -> Parts:
    """A reference is a place in its file. h5py shows that only by writing it into a dataset."""
    import h5py

    require(type(reference) is h5py.Reference, "it refers to a region")
    _scratch_dataset()[0] = reference
    place = bytearray(8)
    _scratch_dataset().id.read(h5py.h5s.ALL, h5py.h5s.ALL, _as_array(place), h5py.h5t.STD_REF_OBJ)
    return _new_reference, (place,)


def _new_reference(place: bytearray) -> h5py.Reference:
    import h5py

    _scratch_dataset().id.write(h5py.h5s.ALL, h5py.h5s.ALL, _as_array(place), h5py.h5t.STD_REF_OBJ)
    return _scratch_dataset()[0]


def _as_array(place: bytearray) -> object:
    import numpy as np

    return np.frombuffer(place, np.uint64)


@cache
def _scratch_dataset() -> h5py.Dataset:
    import h5py

    file = h5py.File(f"scratch of {__name__}", "w", driver="core", backing_store=False)
    return file.create_dataset("references", (1,), h5py.ref_dtype)


def _is_open_read_only_file(obj: object) -> bool:
    """Whether a forked child should close `obj` before it opens the file for itself.

    Otherwise HDF5 would give it the parent's descriptor and caches again.
    """
    import h5py

    return isinstance(obj, h5py.File) and bool(obj) and obj.mode == "r"


def _reopen_pytables(obj: tables.File | tables.Node) -> Parts:
    import tables

    if not isinstance(obj, tables.File):
        require(obj._v_isopen, "it is closed")
        return tables.File.get_node, (obj._v_file, obj._v_pathname)
    require(obj.isopen, "it is closed")
    require(obj.mode == "r", "it is open for writing")
    require(obj.params["DRIVER_CORE_IMAGE"] is None, "it was not opened from a path")
    has_descriptor = obj.params["DRIVER"] in (None, "H5FD_SEC2")
    path = checked_path(obj.filename, obj.fileno() if has_descriptor else None)
    return by_constructor(obj, tables.File, (path, "r"), {"root_uep": obj.root_uep, **obj.params})


def _reopen_netcdf(obj: netCDF4.Dataset | netCDF4.Variable[Any] | netCDF4.Dimension) -> Parts:
    import netCDF4

    if isinstance(obj, netCDF4.Variable):
        return operator.getitem, (obj.group(), obj.name)
    if isinstance(obj, netCDF4.Dimension):
        return operator.getitem, (Call(getattr, obj.group(), "dimensions"), obj.name)
    require(not isinstance(obj, netCDF4.MFDataset), "it is made of several files")
    if isinstance(obj, netCDF4.Group):
        return operator.getitem, (obj.parent, obj.name)
    require(obj.isopen(), "it is closed")
    path = checked_path(obj.filepath())
    require(not is_open_for_writing(path.path), "it is open for writing")
    options = {"keepweakref": obj.keepweakref}
    options |= {"auto_complex": True} if getattr(obj, "auto_complex", False) else {}
    has_chunks = obj.data_model.startswith("NETCDF4")
    settings = [_netcdf_settings(variable, has_chunks) for variable in _netcdf_variables(obj)]
    return by_constructor(obj, netCDF4.Dataset, (path,), options, partial(_set_netcdf, settings))


def _netcdf_variables(group: netCDF4.Dataset) -> list[netCDF4.Variable[Any]]:
    nested = (variable for child in group.groups.values() for variable in _netcdf_variables(child))
    return [*group.variables.values(), *nested]


def _netcdf_settings(
    variable: netCDF4.Variable[Any], has_chunks: bool
) -> dict[str, tuple[object, ...]]:
    """The arguments for each of the variable's setters."""
    settings = {setter: (getattr(variable, name),) for name, setter in _NETCDF_SWITCHES.items()}
    return settings | (
        {"set_var_chunk_cache": variable.get_var_chunk_cache()} if has_chunks else {}
    )


def _set_netcdf(settings: list[dict[str, tuple[object, ...]]], dataset: netCDF4.Dataset) -> None:
    for variable, calls in zip(_netcdf_variables(dataset), settings, strict=True):
        for setter, args in calls.items():
            getattr(variable, setter)(*args)


ROWS = [
    Handle(
        "hdf5",
        ("h5py:HLObject", "h5py:AttributeManager", "h5py:*"),
        'Store PerProcess(h5py.File, path, "r"), and PerProcess(operator.getitem, file, name) for '
        "a dataset in it.",
        _reopen_h5py,
        {"h5py.File": 'path, "r"'},
        part_getters=("__getitem__", "get"),
        closes_after_fork=_is_open_read_only_file,
    ),
    Handle("hdf5", ("h5py:Reference",), "Store the name: file[reference].name.", _copy_reference),
    Handle(
        "hdf5",
        ("tables:File", "tables:Node", "tables:*"),
        "Store PerProcess(tables.open_file, path), and PerProcess(tables.File.get_node, file, "
        "name) for a node in it.",
        _reopen_pytables,
        {"tables.open_file": "path"},
        part_getters=("get_node",),
    ),
    Handle(
        "open-file",
        ("netCDF4:Dataset", "netCDF4:Variable", "netCDF4:Dimension", "netCDF4:*"),
        "Store PerProcess(netCDF4.Dataset, path), and PerProcess(operator.getitem, file, name) "
        "for a variable in it.",
        _reopen_netcdf,
        {"netCDF4.Dataset": "path"},
        part_getters=("__getitem__",),
    ),
]
