"""The map on disk: its file, the survey, the learner's evidence and earlier revisions."""
