package io.klamm.junit;

import io.klamm.Klamm;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;

/**
 * Gives a {@link Klamm} to each test or lifecycle method that takes one, and shows its log if a test fails.
 *
 * <pre>
 * &#64;RegisterExtension
 * final KlammExtension cluster = new KlammExtension(Klamm.builder().topics("orders:6"));
 *
 * &#64;Test
 * void ordersAreBilled(Klamm klamm) { ... }
 * </pre>
 *
 * <p>Each test has a cluster of its own. But if a {@code BeforeAll} method or a constructor takes the cluster, the
 * tests of its class share it, and it is cleared after each. The field must then be static.
 */
public final class KlammExtension implements ParameterResolver, AfterEachCallback, AfterAllCallback {
    private final ExtensionContext.Namespace namespace = ExtensionContext.Namespace.create(this);
    private final Klamm.Builder builder;

    /** Runs one broker, as {@code @ExtendWith(KlammExtension.class)} does. */
    public KlammExtension() {
        this(Klamm.builder());
    }

    public KlammExtension(Klamm.Builder builder) {
        this.builder = builder;
    }

    /** A cluster, and the class or test whose end stops it. */
    private record Owned(Klamm klamm, String ownerId) {
    }

    @Override
    public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
        return parameter.getParameter().getType() == Klamm.class;
    }

    /** A store also shows what its parents hold, so a test finds the cluster of its class. */
    @Override
    public Object resolveParameter(ParameterContext parameter, ExtensionContext context) {
        return context.getStore(namespace)
                .getOrComputeIfAbsent(Owned.class, k -> new Owned(builder.start(), context.getUniqueId()), Owned.class)
                .klamm();
    }

    @Override
    public void afterEach(ExtensionContext context) {
        Owned owned = context.getStore(namespace).get(Owned.class, Owned.class);
        if (owned == null) {
            return;
        }
        boolean isShared = !owned.ownerId().equals(context.getUniqueId());
        try (Klamm own = isShared ? null : owned.klamm()) {
            FailureLog.show(owned.klamm(), context);
            if (own == null) {
                owned.klamm().clear();
            }
        }
    }

    @Override
    public void afterAll(ExtensionContext context) {
        Owned owned = context.getStore(namespace).remove(Owned.class, Owned.class); // never a parent's
        if (owned != null) {
            owned.klamm().close();
        }
    }
}
