<?xml version="1.0" encoding="UTF-8"?>
<!-- A server that needs no cluster. -->
<configuration>
  <!-- Tez runs its tasks inside the server. -->
  <property><name>tez.local.mode</name><value>true</value></property>
  <property><name>tez.local.mode.without.network</name><value>true</value></property>
  <property><name>tez.runtime.io.sort.mb</name><value>16</value></property>

  <!-- State. -->
  <property><name>fs.defaultFS</name><value>file:///</value></property>
  <property><name>hadoop.tmp.dir</name><value>${cluster.folder}/tmp</value></property>
  <property><name>hive.exec.scratchdir</name><value>${cluster.folder}/scratch</value></property>
  <property>
    <name>hive.metastore.warehouse.dir</name>
    <value>${cluster.folder}/warehouse</value>
  </property>
  <property><name>hive.user.install.directory</name><value>${cluster.folder}/user</value></property>
  <property><name>hive.repl.rootdir</name><value>${cluster.folder}/repl</value></property>
  <property>
    <name>hive.query.results.cache.directory</name>
    <value>${cluster.folder}/results-cache</value>
  </property>
</configuration>
