"""The [data] table of a scenario."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from simulator.common.config import Config, Count

SYNTHETIC = "synthetic"
NO_COLUMN = "none"

Text = Annotated[str, Field(min_length=1)]


class DataConfig(Config):
    """Which interactions to use, how to read them, and which to hold out."""

    source: Text = SYNTHETIC
    """`"synthetic"`, a named set such as `"ml-100k"`, or the path of a file."""

    users: Count = 943
    """The number of users in the synthetic set."""

    items: Annotated[int, Field(ge=2, le=10**12)] = 1682
    """The number of items in the synthetic set."""

    mean_profile: Annotated[float, Field(ge=1)] = 106
    """The mean number of items that a synthetic user has."""

    test_source: Text | None = None
    """A ready-made file of held-out pairs; without it, each user's last interaction is held out."""

    test_share: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Hold out this share of each user's items, the latest if there are times, and not just one."""

    hold_out: Literal["latest", "last-row"] = "latest"
    """Each user's latest interaction, or its last row, for files whose order is their time."""

    validation: bool = False
    """Also hold out the interaction before the last, and report `val_hr10` for tuning."""

    non_members: Annotated[float, Field(ge=0, le=0.9)] = 0.0
    """The share of clients who train on nothing, for membership attacks to tell from the others."""
    attributes: Text | None = None
    """A file with a row for each user, for `attacker.attribute`. Default: the named set's own."""
    min_rating: float | None = None
    """Drop interactions rated below this."""

    min_user_interactions: Count = 1
    """Drop users with fewer interactions, repeatedly, until both activity filters hold."""

    min_item_interactions: Count = 1
    """Drop items with fewer interactions, repeatedly, until both activity filters hold."""

    format: Literal["table", "lists", "counted-lists"] = "table"
    """A line holds one interaction, a user and its items, or a count and one user's items."""

    user_column: str | int | None = None
    """The column of users, by header name or by position from 1."""

    item_column: str | int | None = None
    """The column of items, by header name or by position from 1."""

    rating_column: str | int | None = None
    """The column of ratings, by header name or by position from 1, or `"none"`."""

    time_column: str | int | None = None
    """The column of times, by header name or by position from 1, or `"none"`."""

    header: Literal["auto", "present", "absent"] = "auto"
    """Whether the first row of the table names its columns."""

    skip_rows: Annotated[int, Field(ge=0, le=10**6)] = 0
    """Lines to pass over at the top of the file, where a title is not recognised as one."""

    separator: Text | None = None
    """The text between two fields, where the guess is wrong; `" "` is any run of blanks."""

    encoding: Text | None = None
    """The file's text encoding, such as `"cp1251"`, where the guess is wrong."""

    decimal: Literal[".", ","] | None = None
    """The decimal mark, for files where `1,234` could be read in two ways."""

    date_order: Literal["day-first", "month-first"] | None = None
    """How to read `01/02/2024`, for files where no date settles it."""

    sheet: Text | None = None
    """The sheet to read, in a workbook that has several."""

    member: Text | None = None
    """The file to read, in a zip archive that has several."""

    @field_validator("user_column", "item_column", "rating_column", "time_column", mode="before")
    @classmethod
    def _check_column(cls, column: object) -> object:
        if column is None or isinstance(column, str) or (type(column) is int and column >= 1):
            return column
        raise ValueError("give the column's name, or its position counted from 1")

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            if encoding is not None:
                "a".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError('give a text encoding such as "utf-8" or "cp1252"') from None
        return encoding

    @field_validator("separator")
    @classmethod
    def _check_separator(cls, separator: str | None) -> str | None:
        if separator in ("\\t", "tab"):  # A shell hands a typed \t over as two characters.
            return "\t"
        if separator is not None and set(separator) & set('"\r\n\0'):
            raise ValueError("a separator cannot hold a quote or a line break")
        return separator

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if NO_COLUMN in (self.user_column, self.item_column):
            raise ValueError('only data.rating_column and data.time_column can be "none"')
        if self.min_rating is not None and self.rating_column == NO_COLUMN:
            raise ValueError('data.min_rating needs ratings, but data.rating_column is "none"')
        if self.hold_out == "last-row" and self.time_column not in (None, NO_COLUMN):
            raise ValueError('data.hold_out = "last-row" uses no times: remove data.time_column')
        return self
