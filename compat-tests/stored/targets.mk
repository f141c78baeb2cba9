.PHONY: fixture

# Adds compat-tests/stored/testdata/NAME.zip: data written by this version, which every later one must open.
fixture:
	go test ./compat-tests/stored -count=1 -run TestWrite -keep $(or $(NAME),$(error give it a NAME, such as format-2))
