"""`mx.log`: standard loggers, set up to write to a file or to standard error."""

from __future__ import annotations

import logging
from logging import CRITICAL, DEBUG, ERROR, INFO, NOTSET, WARNING

__all__ = ["CRITICAL", "DEBUG", "ERROR", "INFO", "NOTSET", "WARNING", "getLogger", "get_logger"]

_LINE = logging.Formatter("%(levelname).1s%(asctime)s %(filename)s:%(lineno)d] %(message)s", "%m%d %H:%M:%S")


def get_logger(
    name: str | None = None, filename: str | None = None, filemode: str | None = None, level: int = WARNING
) -> logging.Logger:
    """The logger `name`. On first use it is set to write to `filename`, or else to standard error."""
    logger = logging.getLogger(name)
    if name is not None and not any(handler.formatter is _LINE for handler in logger.handlers):
        output = logging.FileHandler(filename, filemode or "a") if filename else logging.StreamHandler()
        output.setFormatter(_LINE)
        logger.addHandler(output)
        logger.setLevel(level)
    return logger


getLogger = get_logger
