<?xml version="1.0" encoding="UTF-8"?>
<!-- Hivemall, a peer in the benchmarks. Nothing is built: Maven only copies these jars. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>hivemix.cluster</groupId>
  <artifactId>hivemall</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.apache.hivemall</groupId>
      <artifactId>hivemall-all</artifactId>
      <version>0.5.2-incubating</version>
      <exclusions>
        <exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
