package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"
)

// saramaSCRAM is the part of SCRAM that sarama leaves to its users.
type saramaSCRAM struct {
	*scram.ClientConversation
	hash scram.HashGeneratorFcn
}

func (s *saramaSCRAM) Begin(user, password, actAs string) error {
	s.ClientConversation = must(s.hash.NewClient(user, password, actAs)).NewConversation()
	return nil
}

type saramaToken string

func (t saramaToken) Token() (*sarama.AccessToken, error) {
	return &sarama.AccessToken{Token: string(t)}, nil
}

func saramaLogin(o options) {
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(must(os.ReadFile(o["authority"])))
	hashes := map[string]scram.HashGeneratorFcn{sarama.SASLTypeSCRAMSHA256: scram.SHA256, sarama.SASLTypeSCRAMSHA512: scram.SHA512}
	for mechanism, password := range inputLines() {
		config := sarama.NewConfig()
		config.Producer.Return.Successes, config.Metadata.Retry.Max = true, 0
		config.Net.TLS.Enable, config.Net.TLS.Config = true, &tls.Config{RootCAs: authorities}
		login := &config.Net.SASL
		login.Enable, login.Mechanism, login.User, login.Password = true, sarama.SASLMechanism(mechanism), mechanism, password
		login.TokenProvider = saramaToken(password)
		login.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &saramaSCRAM{hash: hashes[mechanism]} }
		producer, err := sarama.NewSyncProducer(o.brokers(), config)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			fmt.Println("refused")
			continue
		}
		_, _, err = producer.SendMessage(saramaMessage(o, mechanism, password))
		check(err)
		check(producer.Close())
		fmt.Println("accepted")
	}
}
