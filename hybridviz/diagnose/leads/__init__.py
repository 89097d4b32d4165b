"""Blame beyond the model. A rule says what should have been otherwise, and these find where in the source."""

from . import seeds
from .case import Case, Lead
from .ranking import leads_for, on_their_face, settle

__all__ = ["Case", "Lead", "leads_for", "on_their_face", "seeds", "settle"]
