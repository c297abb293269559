<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
"https://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="io.tranche.Queue1">
    <property name="Name" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const" />
    </property>
    <property name="Version" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const" />
    </property>
    <property name="Paused" type="b" access="read">
  </property>
    <property name="Slots" type="u" access="read">
  </property>
    <property name="Running" type="t" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false" />
    </property>
    <property name="Waiting" type="t" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false" />
    </property>
    <method name="Submit">
      <arg type="s" name="job" direction="in" />
      <arg type="a{sv}" name="params" direction="in" />
      <arg type="a{sv}" name="options" direction="in" />
      <arg type="t" name="id" direction="out" />
      <arg type="o" name="batch" direction="out" />
    </method>
    <method name="SubmitCommand">
      <arg type="as" name="argv" direction="in" />
      <arg type="a{sv}" name="options" direction="in" />
      <arg type="t" name="id" direction="out" />
      <arg type="o" name="batch" direction="out" />
    </method>
    <method name="SubmitMany">
      <arg type="a(sa{sv}a{sv})" name="batches" direction="in" />
      <arg type="a{sv}" name="common_options" direction="in" />
      <arg type="at" name="ids" direction="out" />
    </method>
    <method name="SubmitEach">
      <arg type="s" name="job" direction="in" />
      <arg type="a{sv}" name="params" direction="in" />
      <arg type="a{sv}" name="options" direction="in" />
      <arg type="ay" name="items" direction="in" />
      <arg type="at" name="ids" direction="out" />
    </method>
    <method name="ListBatches">
      <arg type="a{sv}" name="filter" direction="in" />
      <arg type="t" name="after" direction="in" />
      <arg type="u" name="limit" direction="in" />
      <arg type="a(tsssitttss)" name="batches" direction="out" />
      <arg type="t" name="next" direction="out" />
    </method>
    <method name="ControlBatches">
      <arg type="s" name="action" direction="in" />
      <arg type="a{sv}" name="filter" direction="in" />
      <arg type="t" name="after" direction="in" />
      <arg type="u" name="done" direction="out" />
      <arg type="u" name="skipped" direction="out" />
      <arg type="t" name="next" direction="out" />
    </method>
    <method name="ListApprovals">
      <arg type="t" name="batch" direction="in" />
      <arg type="a(tssssst)" name="approvals" direction="out" />
    </method>
    <method name="ListJobs">
      <arg type="a(ssso)" name="jobs" direction="out" />
    </method>
    <method name="ListPlugins">
      <arg type="a(sssas)" name="plugins" direction="out" />
    </method>
    <method name="AddTrigger">
      <arg type="s" name="name" direction="in" />
      <arg type="s" name="type" direction="in" />
      <arg type="a{sv}" name="settings" direction="in" />
      <arg type="s" name="job" direction="in" />
      <arg type="a{sv}" name="params" direction="in" />
      <arg type="a{sv}" name="options" direction="in" />
      <arg type="t" name="id" direction="out" />
      <arg type="o" name="trigger" direction="out" />
    </method>
    <method name="ListTriggers">
      <arg type="a(tssssstts)" name="triggers" direction="out" />
    </method>
    <method name="FindTrigger">
      <arg type="s" name="name" direction="in" />
      <arg type="t" name="id" direction="out" />
      <arg type="o" name="trigger" direction="out" />
    </method>
    <method name="ListTriggerTypes">
      <arg type="a(sssasaa{sv})" name="types" direction="out" />
    </method>
    <method name="ListServices">
      <arg type="a(ssssso)" name="services" direction="out" />
    </method>
    <method name="ListStatistics">
      <arg type="a(ssttt)" name="counts" direction="out" />
      <arg type="a{st}" name="waiting_since" direction="out" />
    </method>
    <method name="ListOutcomes">
      <arg type="a(tst)" name="hours" direction="out" />
    </method>
    <method name="ListSlots">
      <arg type="a{sv}" name="settings" direction="in" />
      <arg type="aa{sv}" name="slots" direction="out" />
    </method>
    <method name="SaveJob">
      <arg type="s" name="name" direction="in" />
      <arg type="s" name="definition" direction="in" />
      <arg type="s" name="comment" direction="in" />
      <arg type="u" name="version" direction="out" />
    </method>
    <method name="ListSavedJobs">
      <arg type="a(suts)" name="jobs" direction="out" />
    </method>
    <method name="ListJobVersions">
      <arg type="s" name="name" direction="in" />
      <arg type="a(suts)" name="versions" direction="out" />
    </method>
    <method name="ExportJob">
      <arg type="s" name="name" direction="in" />
      <arg type="u" name="version" direction="in" />
      <arg type="s" name="definition" direction="out" />
      <arg type="aa{sv}" name="parameters" direction="out" />
    </method>
    <method name="RemoveJob">
      <arg type="s" name="name" direction="in" />
    </method>
    <method name="CreateToken">
      <arg type="s" name="name" direction="in" />
      <arg type="a{sv}" name="options" direction="in" />
      <arg type="t" name="id" direction="out" />
      <arg type="s" name="token" direction="out" />
    </method>
    <method name="ListTokens">
      <arg type="a(tssstt)" name="tokens" direction="out" />
    </method>
    <method name="RevokeToken">
      <arg type="s" name="name" direction="in" />
    </method>
    <method name="Authenticate">
      <arg type="s" name="token" direction="in" />
      <arg type="s" name="user" direction="out" />
      <arg type="s" name="role" direction="out" />
    </method>
    <method name="Tick">
  </method>
    <method name="Describe">
      <arg type="a{sv}" name="queue" direction="out" />
    </method>
    <method name="WaitIdle">
  </method>
    <method name="Pause">
  </method>
    <method name="Resume">
  </method>
    <method name="Drain">
  </method>
    <method name="Set">
      <arg type="a{sv}" name="settings" direction="in" />
    </method>
    <method name="Reload">
      <arg type="as" name="problems" direction="out" />
    </method>
    <method name="Backup">
      <arg type="h" name="copy" direction="out" />
    </method>
    <signal name="BatchesChanged">
      <arg type="a(ts)" name="batches" />
    </signal>
    <signal name="TriggersChanged">
  </signal>
  </interface>
</node>
