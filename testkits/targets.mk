.PHONY: testkits testkits-test testkits-bench

# Wheels, jars and npm archives in dist/, or in OUT. Takes VERSION and PLATFORMS as dist does. Needs Maven and a JDK.
testkits:
	go run ./cmd/internal/dist -kits -version '$(VERSION)' -platforms '$(PLATFORMS)' -out '$(or $(OUT),dist)'

# Installs the kits outside the checkout, lints them, and runs the examples. KITS="python node java" selects.
testkits-test:
	testkits/check $(or $(KITS),python node java)

# Times the Spring suite on Klamm and on @EmbeddedKafka, ROUNDS times.
testkits-bench:
	ROUNDS=$(or $(ROUNDS),5) testkits/check bench
