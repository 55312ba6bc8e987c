<!-- Lists the jars of Pinot's JDBC driver. Nothing is built from it. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>decant</groupId>
  <artifactId>jdbc-test</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <!-- These are asked for by a version range, which sends Maven to other repositories. -->
  <dependencyManagement>
    <dependencies>
      <dependency><groupId>io.grpc</groupId><artifactId>grpc-core</artifactId><version>1.41.0</version></dependency>
      <dependency><groupId>io.grpc</groupId><artifactId>grpc-api</artifactId><version>1.41.0</version></dependency>
    </dependencies>
  </dependencyManagement>
  <dependencies>
    <dependency><groupId>org.apache.pinot</groupId><artifactId>pinot-jdbc-client</artifactId><version>0.11.0</version></dependency>
  </dependencies>
</project>
