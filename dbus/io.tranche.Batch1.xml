<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
"https://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="io.tranche.Batch1">
    <property name="Id" type="t" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const" />
    </property>
    <property name="Job" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const" />
    </property>
    <property name="Owner" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const" />
    </property>
    <property name="OwnerUid" type="u" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const" />
    </property>
    <property name="Status" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false" />
    </property>
    <property name="Priority" type="i" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false" />
    </property>
    <property name="Progress" type="u" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false" />
    </property>
    <property name="SubmittedAt" type="t" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const" />
    </property>
    <property name="StartedAt" type="t" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false" />
    </property>
    <property name="EndedAt" type="t" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false" />
    </property>
    <method name="Wait">
      <arg type="s" name="status" direction="out" />
    </method>
    <method name="Describe">
      <arg type="a{sv}" name="batch" direction="out" />
    </method>
    <method name="OpenLog">
      <arg type="a{sv}" name="options" direction="in" />
      <arg type="h" name="lines" direction="out" />
    </method>
    <method name="Abort">
  </method>
    <method name="Restart">
  </method>
    <method name="RestartWith">
      <arg type="a{sv}" name="params" direction="in" />
      <arg type="a{sv}" name="options" direction="in" />
    </method>
    <method name="ListSteps">
      <arg type="aa{sv}" name="steps" direction="out" />
      <arg type="s" name="next" direction="out" />
    </method>
    <method name="ListStepsAfter">
      <arg type="s" name="after" direction="in" />
      <arg type="aa{sv}" name="steps" direction="out" />
      <arg type="s" name="next" direction="out" />
    </method>
    <method name="Approve">
      <arg type="s" name="step" direction="in" />
      <arg type="s" name="comment" direction="in" />
    </method>
    <method name="Reject">
      <arg type="s" name="step" direction="in" />
      <arg type="s" name="comment" direction="in" />
    </method>
    <method name="Hold">
  </method>
    <method name="Release">
  </method>
    <method name="Remove">
  </method>
    <method name="SetPriority">
      <arg type="i" name="priority" direction="in" />
    </method>
  </interface>
</node>
