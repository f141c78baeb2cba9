package io.klamm.junit;

import io.klamm.Klamm;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.opentest4j.TestAbortedException;

/** Shows a cluster's log for a test that has failed. It serves extensions. */
public final class FailureLog {
    private FailureLog() {
    }

    /** Writes to System.err, which test reports keep with the test. */
    public static void show(Klamm klamm, ExtensionContext test) {
        if (test.getExecutionException().filter(e -> !(e instanceof TestAbortedException)).isPresent()) {
            System.err.println("Klamm's log for " + test.getDisplayName() + ":\n" + klamm.log());
        }
    }
}
