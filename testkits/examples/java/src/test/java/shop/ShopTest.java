package shop;

import static org.assertj.core.api.Assertions.assertThat;

import io.klamm.Fault;
import io.klamm.Klamm;
import io.klamm.Rule;
import io.klamm.spring.EmbeddedKlamm;
import io.klamm.spring.EmbeddedKlammBroker;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.context.ApplicationContext;

@EmbeddedKlamm(clearAfterEach = true)
class ShopTest extends ShopSuite {
    private static final Set<ApplicationContext> CONTEXTS = ConcurrentHashMap.newKeySet();

    @Autowired
    EmbeddedKlammBroker embedded;

    @Test
    void aPaymentIsBookedOnceThoughTheReplyToItsCommitIsLost() {
        Klamm klamm = embedded.klamm();
        Rule rule = klamm.inject(Fault.loseReply().api("EndTxn").times(1));
        template.send("payments", "cheque").join();
        klamm.awaitCaughtUp("bookkeeping");
        assertThat(contents("ledger")).containsExactly("booked cheque");
        assertThat(rule.fired()).isEqualTo(1);
    }

    @AfterEach
    void allTestsShareOneContext(@Autowired ApplicationContext context) {
        CONTEXTS.add(context);
        assertThat(CONTEXTS).hasSize(1);
    }
}
