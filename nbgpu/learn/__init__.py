"""Exercises that grade themselves: the course's, in `exercises`, and `Exercise` for making your own."""

from nbgpu.learn import exercises
from nbgpu.learn.grade import Grade, Scorecard
from nbgpu.learn.grading import Exercise
from nbgpu.learn.slips import ExerciseError

__all__ = ["Exercise", "ExerciseError", "Grade", "Scorecard", "exercises"]
