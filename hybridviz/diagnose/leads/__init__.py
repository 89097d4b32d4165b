"""Blame beyond the model. A rule says what should have been otherwise; here the source is searched for where."""

from . import seeds
from .case import Case, Lead
from .ranking import leads_for, settle

__all__ = ["Case", "Lead", "leads_for", "seeds", "settle"]
