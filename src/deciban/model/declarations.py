"""What the user declared about columns, and the textbook recipe that follows from it."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from deciban.errors import DecibanError, DecibanTypeError, suggestion
from deciban.families import FAMILIES, BestFit, Family
from deciban.families.options import checked_alpha, checked_ngrams
from deciban.model.recipe import Recipe, View
from deciban.tables import KINDS, Schema
from deciban.tables.names import Finder

Declaration: TypeAlias = str | Family | type[Family]
Columns: TypeAlias = Declaration | Mapping[Any, Declaration] | None


def _resolved(declaration: Any, where: str) -> str | Family:
    if isinstance(declaration, type) and issubclass(declaration, Family):
        declaration = declaration()
    if isinstance(declaration, Family):
        if declaration.given:
            raise DecibanError(
                f"{where} is declared as {declaration!r}, but a model learns the parameters of "
                f"each class from the rows. Leave out {' and '.join(declaration.given)}."
            )
        return declaration
    if not isinstance(declaration, str):
        raise DecibanTypeError(
            f"{where} is declared as {declaration!r}. Give a kind such as 'category', a family's "
            "name such as 'normal', or a family from deciban.families."
        )
    name = declaration.strip().lower()
    if name in KINDS:
        return name
    if name not in FAMILIES:
        raise DecibanError(
            f"{where} is declared as {declaration!r}, which is neither a kind nor a family. "
            f"{suggestion(name, [*KINDS, *FAMILIES])}"
        )
    return FAMILIES[name]()


def _declarations(columns: Columns) -> str | Family | dict[Any, str | Family] | None:
    if isinstance(columns, Mapping):
        return {name: _resolved(value, f"Column {name!r}") for name, value in columns.items()}
    return None if columns is None else _resolved(columns, "Every column")


def allowed_kinds(columns: Columns) -> Mapping[Any, tuple[str, ...]] | tuple[str, ...] | None:
    """The kinds that each declaration leaves open, as `infer_schema` takes them."""

    def kinds(declared: str | Family) -> tuple[str, ...]:
        return declared.kinds if isinstance(declared, Family) else (declared,)

    found = _declarations(columns)
    if isinstance(found, dict):
        return {name: kinds(declared) for name, declared in found.items()}
    # A family that suits every kind leaves them all to inference, which may then ignore an id.
    return None if found is None or isinstance(found, BestFit) else kinds(found)


def by_name(values: Mapping[Any, Any], schema: Schema, what: str) -> dict[str, Any]:
    """Re-key by the schema's own spelling of each name. An integer may be a position."""
    names = [column.name for column in schema.columns]
    finder, positions, found = Finder(names, "the data"), schema.order or names, {}
    for key, value in values.items():
        if (at := finder.find(str(key))) is not None:
            found[names[at]] = value
        elif not isinstance(key, str) and key in range(len(positions)):
            found[positions[key]] = value
        else:
            raise DecibanError(
                f"{what} names {key!r}, which is no column. {suggestion(key, names)}"
            )
    return found


def declared_families(columns: Columns, schema: Schema) -> dict[str, Family]:
    """The family of each column for which the user chose one."""
    found = _declarations(columns)
    if isinstance(found, dict):
        found = by_name(found, schema, "columns")
    else:
        found = {column.name: found for column in schema.columns if found}
    return {name: family for name, family in found.items() if isinstance(family, Family)}


def textbook_recipe(schema: Schema, columns: Columns, alpha: Any, ngrams: Any) -> Recipe:
    """One view per column. A family's own options come before the model's."""
    declared, ngrams = declared_families(columns, schema), checked_ngrams(ngrams)
    alphas = by_name(alpha, schema, "alpha") if isinstance(alpha, Mapping) else {}
    usual = 1.0 if isinstance(alpha, Mapping) else checked_alpha(alpha)
    views = []
    for column in schema.used:
        family = declared.get(column.name) or FAMILIES[column.traits.family]()
        defaults: dict[str, Any] = {"alpha": checked_alpha(alphas.get(column.name, usual))}
        defaults |= {"ngrams": ngrams} if column.stored == "text" else {}
        views.append(View(family.filled(**defaults), (column.name,)))
    return Recipe(tuple(views))
