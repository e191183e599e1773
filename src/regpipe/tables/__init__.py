"""All that is reported, as rows of the tidy tables and as the numbers behind each figure."""
