# These take longest. Begun last, one of them would run on alone.
FIRST = (
    "test_real_kernel.py",
    "test_patch_day.py",
    "test_blueprint.py",
    "test_scenarios.py",
    "test_guides.py",
    "test_scaling.py",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: (*FIRST, item.path.name).index(item.path.name))
