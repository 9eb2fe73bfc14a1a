package events

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
)

type updater interface{ engine() Engine }

func (SparkUpdate) engine() Engine     { return Spark }
func (StarRocksUpdate) engine() Engine { return StarRocks }

var configFields = map[Engine]string{Spark: "sparkConfig", StarRocks: "starRocksConfig"}

// updateHead is a ClusterUpdate without its JSON methods, and so without its patch.
type updateHead ClusterUpdate

// MarshalJSON puts the members of Patch beside clusterName.
func (u ClusterUpdate) MarshalJSON() ([]byte, error) {
	members := map[string]json.RawMessage{}
	head, err := Encode(updateHead(u))
	if err == nil && len(u.Patch) > 0 {
		err = json.Unmarshal(u.Patch, &members)
	}
	if err == nil {
		err = json.Unmarshal(head, &members)
	}
	if err != nil {
		return nil, err
	}
	return Encode(members)
}

// UnmarshalJSON gathers every member but clusterName and timeoutSeconds into Patch.
func (u *ClusterUpdate) UnmarshalJSON(data []byte) error {
	members := map[string]json.RawMessage{}
	err := json.Unmarshal(data, (*updateHead)(u))
	if err == nil {
		err = json.Unmarshal(data, &members)
	}
	if err != nil {
		return err
	}
	for _, f := range fieldsOf(reflect.TypeFor[updateHead]()) {
		delete(members, f.name)
	}
	u.Patch, err = Encode(members)
	return err
}

// conformUpdate is conformFields for the data of an update.
func conformUpdate(value any, engine Engine) (object, *Error) {
	fields := slices.Concat(fieldsOf(reflect.TypeFor[updateHead]()), fieldsOf(reflect.TypeFor[ClusterSettings]()))
	members, failure := conformFields(value, fields, "", rules{patch: true})
	if failure != nil {
		return nil, failure
	}
	for other, name := range configFields {
		if other == engine {
			continue
		}
		if members[name] != nil {
			return nil, FieldErrorf(name, "is not a setting of a %s cluster; did you mean %q?", engine, configFields[engine])
		}
		delete(members, name)
	}
	if members["namespace"] != nil {
		return nil, FieldErrorf("namespace", "cannot be changed; release the cluster and create it again")
	}
	delete(members, "namespace")
	return members, nil
}

// Apply returns the settings with the patch merged in, or why they would not
// be valid. It leaves its argument alone.
func (u ClusterUpdate) Apply(settings ClusterSettings) (ClusterSettings, *Error) {
	fields := fieldsOf(reflect.TypeFor[ClusterSettings]())
	patch, failure := u.members(fields)
	if failure != nil {
		return settings, failure
	}
	if _, given := patch["namespace"]; given {
		return settings, FieldErrorf("namespace", "cannot be changed; release the cluster and create it again")
	}
	raw, err := Encode(settings)
	if err != nil {
		return settings, Errorf(InvalidRequest, "%v", err)
	}
	current, failure := parseJSON(raw)
	if failure != nil {
		return settings, failure
	}
	merged, failure := conformFields(mergePatch(current, patch), fields, "", rules{})
	var updated ClusterSettings
	if failure == nil {
		failure = fill(&updated, merged)
	}
	if failure != nil {
		return settings, failure
	}
	if updated.Labels == nil && settings.Labels != nil {
		updated.Labels = map[string]string{} // a record shows its labels even if it has none
	}

	c := &checker{}
	updated.check(c)
	updated.SparkConfig.check(c)
	if settings.StarRocksConfig != nil || updated.StarRocksConfig != nil {
		updated.StarRocksConfig.check(c)
	}
	if raw, _ = Encode(updated); len(raw) > MaxRequestBytes && c.failure == nil {
		c.failure = Errorf(InvalidRequest, "the cluster's settings would have %d bytes, and the limit is 256 KiB", len(raw))
	}
	if c.failure != nil {
		return settings, c.failure
	}
	return updated, nil
}

func (u ClusterUpdate) members(fields []field) (object, *Error) {
	if len(bytes.TrimSpace(u.Patch)) == 0 {
		return object{}, nil
	}
	patch, failure := parseJSON(u.Patch)
	if failure != nil {
		return nil, failure
	}
	return conformFields(patch, fields, "", rules{patch: true})
}

// mergePatch is RFC 7396. It changes target.
func mergePatch(target, patch any) any {
	changes, isObject := patch.(object)
	if !isObject {
		return patch
	}
	members, isObject := target.(object)
	if !isObject {
		members = object{}
	}
	for key, change := range changes {
		if change == nil {
			delete(members, key)
		} else {
			members[key] = mergePatch(members[key], change)
		}
	}
	return members
}
