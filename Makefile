# PG_CONFIG picks the server (default: the pg_config on PATH). Only `install` writes to it:
# the other targets run a private copy that is gone when they end.
export PG_CONFIG

# Your own data, for `psql` and `dashboard`: CSV=a.csv becomes '--csv=a.csv'. These count only on the
# command line, since the environment may use such names for other things, and make does not expand them.
unexport CSV ENCODING DATABASE TABLE TEXT BY AT DATES ANALYZER
option = $(if $(filter command,$(origin $1)),'--$2=$(subst ','\'',$(value $1))')
data = $(call option,CSV,csv) $(call option,DATABASE,database) $(call option,TABLE,table) \
	$(call option,TEXT,text) $(call option,BY,by) $(call option,AT,at) \
	$(call option,ENCODING,encoding) $(call option,DATES,dates) $(call option,ANALYZER,analyzer)

.PHONY: build install demo psql dashboard test test-core test-sql test-dashboard soak fuzz bench lint package check-package clean

build:
	@scripts/install.sh release --build-only

install:
	@scripts/install.sh release
	@echo "Installed. In each database that needs it: CREATE EXTENSION tfidf;"

demo:
	@scripts/python.sh none -m scripts.demo

psql:
	@scripts/python.sh $(if $(strip $(data)),demo -m demo $(data),none -m scripts.demo --psql)

dashboard:
	@scripts/python.sh demo -m dashboard $(data) $(ARGS)

test: test-core test-sql

test-core:
	@scripts/cargo.sh --core test --locked

# ARGS go to pytest: make test-sql ARGS='-k privileges'. BUILD=release tests the build that ships.
test-sql:
	@scripts/install.sh $(or $(BUILD),dev) --build-only
	@scripts/python.sh test -m pytest $(ARGS)

# Needs Chromium, and installs Superset. PICTURE=docs/images/dashboard.png retakes the picture.
test-dashboard:
	@scripts/python.sh browser -m pytest tests/dashboard/in_browser.py $(ARGS)

soak:
	@scripts/python.sh test -m tests.soak $(ARGS)

fuzz:
	@scripts/python.sh test -m tests.grammar $(ARGS)

bench:
	@PYTHONPATH=python scripts/python.sh bench -m benches $(ARGS)

lint:
	@scripts/cargo.sh --core fmt --check
	@scripts/cargo.sh clippy --all-targets -- -D warnings
	@scripts/python.sh lint -m ruff check
	@scripts/python.sh lint -m ruff format --check --exclude '*.md'
	@scripts/python.sh lint -m mypy

package:
	@scripts/python.sh none -m scripts.package

check-package:
	@scripts/python.sh none -m scripts.check_package

clean:
	rm -rf target
