<?xml version="1.0" encoding="UTF-8"?>
<!-- Run with: mvn test -Dklamm.version=1.2.3 -Dklamm.dist=/path/to/klamm/dist -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>org.springframework.boot</groupId>
    <artifactId>spring-boot-starter-parent</artifactId>
    <version>4.2.0</version>
    <relativePath/>
  </parent>
  <groupId>example</groupId>
  <artifactId>shop</artifactId>
  <version>1</version>

  <properties>
    <klamm.platform>linux-amd64</klamm.platform>
  </properties>

  <repositories>
    <repository>
      <id>klamm</id>
      <url>file://${klamm.dist}/maven</url>
    </repository>
  </repositories>

  <dependencies>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-starter-kafka</artifactId>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-starter-kafka-test</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.klamm</groupId>
      <artifactId>klamm-test</artifactId>
      <version>${klamm.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.klamm</groupId>
      <artifactId>klamm-test</artifactId>
      <version>${klamm.version}</version>
      <classifier>${klamm.platform}</classifier>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
