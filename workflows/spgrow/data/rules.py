"""The defaults that change a study's rows or scores. Imports nothing heavy."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field


class Rules(BaseModel):
    """A study stores the rules that it began with, so that a later default leaves it as it was."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    infer_task: bool = Field(default=True, description="Text, booleans and two values are classes.")
    infer_group: bool = Field(
        default=True, description="An identifier whose values repeat is the group."
    )
    group_copies: bool = Field(
        default=True, description="Copies of a row stay on one side of a split."
    )
    seasonal_lags: bool = Field(
        default=True, description="The default lags cover a series' season."
    )
    tidy_categories: bool = Field(
        default=True,
        description="Letter case is no matter, 00417 is a code, and NA can be a region.",
    )
    calendars: bool = Field(
        default=True,
        description="Blank holidays and clock changes are no gaps, any monthly calendar has a "
        "season, and a spreadsheet's numbers for dates are dates.",
    )
    ridge: bool = Field(default=True, description="`linear` is a ridge; else it is least squares.")
    margin: float | None = Field(
        default=0.25,
        ge=0,
        description="Inputs are held within their training range, widened by this share of it.",
    )

    @classmethod
    def off(cls) -> Self:
        """With every rule off, as in the first release."""
        switches = {name: False for name in cls.model_fields if name != "margin"}
        return cls(**switches, margin=None)
