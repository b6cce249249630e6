"""An AnnData whose matrix stays on disk, and that does not write over it."""

from os import PathLike
from pathlib import Path
from typing import Any

from anndata import AnnData

from coquorum.core import InputError


class BackedAnnData(AnnData):  # type: ignore[misc]
    """Refuses the writes in which anndata would delete the matrix before it has read it."""

    _zarr_store: Path | None

    @classmethod
    def guard(cls, adata: AnnData, zarr_store: Path | None = None) -> AnnData:
        """Give ``adata`` this class. The views that anndata makes cannot be built as a subclass."""
        adata.__class__, adata._zarr_store = cls, zarr_store and zarr_store.resolve()
        return adata

    def __getitem__(self, index: Any) -> AnnData:
        return self.guard(super().__getitem__(index), self._zarr_store)

    def write_zarr(self, store: Any, *args: Any, **kwargs: Any) -> None:
        """Write a zarr store, other than the one that holds ``X``."""
        target = getattr(store, "root", store) if not isinstance(store, PathLike) else store  # a LocalStore has one
        source = self._zarr_store or self.filename
        if source and isinstance(target, str | PathLike) and source.resolve().is_relative_to(Path(target).resolve()):
            raise _refusal(source)
        self.__class__ = AnnData  # anndata finds its writer by the exact class
        try:
            AnnData.write_zarr(self, store, *args, **kwargs)
        finally:
            self.__class__ = BackedAnnData

    def write_h5ad(self, filename: str | PathLike[str] | None = None, *args: Any, **kwargs: Any) -> None:
        """Write an h5ad file, or update the annotation in the one that holds ``X``."""
        if self.isbacked and (filename is None or (Path(filename).exists() and self.filename.samefile(filename))):
            if self.is_view or self.raw is not None:
                raise _refusal(self.filename)
            filename = self.filename  # anndata spares X only if the path is spelt as when it was read
        super().write_h5ad(filename, *args, **kwargs)

    write = write_h5ad


def _refusal(source: Path) -> InputError:
    return InputError(f"Cannot write over {source}: the data is still read from there. Write elsewhere.")
