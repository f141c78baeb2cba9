#!/bin/sh
# Makes the stores in this folder with keytool and openssl, in the ways that tutorials do. Their keys guard nothing.
set -eu
cd "$(dirname "$0")"
rm -f ./*.jks ./*.p12 ./*.pem
tool() { keytool -J-XX:TieredStopAtLevel=1 -noprompt -storepass secret "$@" 2>/dev/null; }
ec='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
for ca in ca other-ca; do openssl req -x509 $ec -keyout $ca.key -out $ca.pem -subj /CN=$ca -days 36500; done
openssl req $ec -keyout node.key -subj /CN=localhost | openssl x509 -req -CA ca.pem -CAkey ca.key -days 36500 -out node.crt
export12() { openssl pkcs12 -export -name node -in node.crt -inkey node.key -passout pass:secret "$@"; }
trust() { tool -importcert -alias "$1" -file "$1.pem" -keystore "$2"; }

export12 -certfile ca.pem -out chain.p12
export12 -out leaf-and-ca.p12
trust ca leaf-and-ca.p12
cp chain.p12 chain-and-other-ca.p12
trust other-ca chain-and-other-ca.p12
openssl pkcs12 -export -nokeys -in ca.pem -passout pass:secret -out unmarked.p12

trust ca ca-first.p12
tool -importkeystore -srckeystore chain.p12 -srcstorepass secret -destkeystore ca-first.p12
cp ca-first.p12 two-keys.p12
tool -genkeypair -alias second -keyalg RSA -dname CN=second -validity 36500 -keystore two-keys.p12
tool -J-Dkeystore.pkcs12.legacy -importkeystore -srckeystore ca-first.p12 -srcstorepass secret -destkeystore java8.p12
tool -importkeystore -srckeystore ca-first.p12 -srcstorepass secret -destkeystore key-password.jks -deststoretype JKS
tool -keypasswd -alias node -new another -keystore key-password.jks
tool -importkeystore -srckeystore chain.p12 -srcstorepass secret -destkeystore chain.jks -deststoretype JKS

# keytool gives no PKCS#12 key a password of its own, but Java's API does.
cat >Rekey.java <<'END'
class Rekey {
  public static void main(String[] unused) throws Exception {
    char[] secret = "secret".toCharArray();
    var store = java.security.KeyStore.getInstance(new java.io.File("ca-first.p12"), secret);
    store.setKeyEntry("node", store.getKey("node", secret), "another".toCharArray(), store.getCertificateChain("node"));
    store.store(new java.io.FileOutputStream("key-password.p12"), secret);
  }
}
END
java Rekey.java

encrypted() { name=$1; shift; { openssl "$@" -in node.key -passout pass:another; cat node.crt ca.pem; } >"$name.pem"; }
encrypted pkcs8-aes pkcs8 -topk8 -v2 aes256
encrypted pkcs8-des3 pkcs8 -topk8 -v2 des3
encrypted pkcs8-v1 pkcs8 -topk8 -v1 PBE-SHA1-3DES
encrypted traditional-aes ec -aes128
encrypted traditional-des3 ec -des3
rm ./*.key node.crt Rekey.java
