SETTINGS = {
    "vocabulary": 30,
    "embedding": 6,
    "hidden": 5,
    "summary": 10,
    "max_words": 9,
    "batch": 4,
}
