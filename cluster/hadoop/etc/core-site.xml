<?xml version="1.0" encoding="UTF-8"?>
<!-- Hadoop fills in cluster.folder and cluster.home from Java system properties. -->
<configuration>
  <property><name>fs.defaultFS</name><value>hdfs://127.0.0.1:8020</value></property>
  <property><name>hadoop.tmp.dir</name><value>${cluster.folder}/tmp</value></property>
  <property><name>io.file.buffer.size</name><value>65536</value></property>

  <!-- Every user is the same one, so looking up groups would only start processes. -->
  <property>
    <name>hadoop.security.group.mapping</name>
    <value>org.apache.hadoop.security.NullGroupsMapping</value>
  </property>

  <!-- A port that refuses belongs to a process that has ended. -->
  <property><name>ipc.client.connect.max.retries</name><value>3</value></property>
  <property><name>ipc.client.connect.retry.interval</name><value>100</value></property>
</configuration>
