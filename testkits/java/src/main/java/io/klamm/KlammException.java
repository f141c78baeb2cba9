package io.klamm;

/** Klamm could not do as asked, or a wait ran out of time. */
public class KlammException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    public KlammException(String message) {
        super(message);
    }

    public KlammException(String message, Throwable cause) {
        super(message, cause);
    }
}
