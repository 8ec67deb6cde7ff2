# frozen_string_literal: true

module Casebook
  # ActiveRecord's objects, read from their fields alone: nearly any method of theirs may run a query.
  module Models
    class << self
      def row?(value)
        kind?(value, 'ActiveRecord::Base') && field(value, :@attributes)
      end

      def relation?(value)
        kind?(value, 'ActiveRecord::Relation')
      end

      def model(relation)
        field(relation, :@klass) || field(relation, :@model)
      end

      # The rows of a relation, or nil if it has not been loaded.
      def rows(relation)
        association = field(relation, :@association) if kind?(relation, 'ActiveRecord::Associations::CollectionProxy')
        return unless field(association || relation, :@loaded)

        rows = association ? field(association, :@target) : field(relation, :@records)
        rows if Array === rows
      end

      # A column that the program has not read yet is as the database gave it.
      def columns(row)
        set = field(row, :@attributes)
        built = field(set, :@attributes)
        # Before Rails 6.1 the hash was lazy, and not the set.
        set, built = built, field(built, :@delegate_hash) unless Hash === built
        columns = raw(field(set, :@values)).merge(field(set, :@casted_values) || {})
        (built || {}).each do |name, attribute|
          next if Values.type(attribute).end_with?('::Uninitialized')

          if Real::FIELDS.bind_call(attribute).include?(:@value)
            columns[name] = field(attribute, :@value)
          elsif !columns.key?(name) || !Values.type(attribute).end_with?('::FromDatabase')
            columns[name] = field(attribute, :@value_before_type_cast)
          end
        end
        columns.to_a
      end

      private

      def raw(values)
        return values if Hash === values

        indexes = field(values, :@column_indexes) || {}
        indexes.transform_values { |index| field(values, :@row)[index] }
      end

      def kind?(value, name)
        owner = Real::CLASS.bind_call(value)
        owner = SUPERCLASS.bind_call(owner) while owner && Real::NAME.bind_call(owner) != name
        owner ? true : false
      end

      def field(value, name)
        Real::FIELD.bind_call(value, name)
      end
    end

    SUPERCLASS = Class.instance_method(:superclass)
  end
end
