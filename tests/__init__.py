"""The tests, in the folders of the source. What they share is in helpers/."""

import pytest

# So that a failed assertion in a helper shows its values, as one in a test does.
pytest.register_assert_rewrite("tests.helpers")
