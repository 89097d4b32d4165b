"""Leads: the source lines that may have caused a failure outside the model, each with a cost and an edit."""

from . import seeds
from .case import Case, Lead
from .ranking import leads_for, on_their_face, settle

__all__ = ["Case", "Lead", "leads_for", "on_their_face", "seeds", "settle"]
