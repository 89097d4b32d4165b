"""Run, record, diagnose and draw unmodified MXNet Gluon code."""
